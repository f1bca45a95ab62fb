#include "serve/routes.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <charconv>

#include "model/symbols/texts.hpp"
#include "report/html.hpp"
#include "report/views.hpp"
#include "serve/http_server.hpp"
#include "serve/index/queries.hpp"
#include "serve/refusal.hpp"

namespace gpuwhy::serve {
namespace {

using httplib::Request;
using httplib::Response;
using report::Json;

constexpr uint64_t kMostPixels = 8192;
constexpr size_t kMostTracks = 256;
constexpr size_t kLongestSearch = 2048;
constexpr uint64_t kLargestNumber = uint64_t{1} << 62U;

uint64_t number_in(std::string_view text, const std::string& name) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number > kLargestNumber) {
    throw Refusal(Status::kBadRequest, name + " is not a number that fits");
  }
  return number;
}

uint64_t number_of(const Request& request, const std::string& name) {
  return number_in(request.get_param_value(name), name);
}

Window window_of(const Request& request) {
  const Window window{number_of(request, "start"), number_of(request, "end")};
  if (window.end_ns < window.start_ns)
    throw Refusal(Status::kBadRequest, "it ends before it starts");
  return window;
}

std::vector<size_t> tracks_of(const Request& request) {
  const std::string text = request.get_param_value("tracks");
  std::vector<size_t> tracks;
  for (const auto part : model::split(text, ',')) tracks.push_back(number_in(part, "a track"));
  if (tracks.size() > kMostTracks) throw Refusal(Status::kTooLarge, "that is too many tracks");
  return tracks;
}

void answer_text(Response& response, const std::string& json) {
  response.set_content(json, "application/json");
}
void answer(Response& response, const Json& json) {
  answer_text(response, report::compact_text_of(json));
}

// Floats: for each track its number of items, and for each of those its left edge and width in
// pixels, its label, its number of events, its busy share, and whether a call in it failed.
void answer_slices(const Index& index, const Request& request, Response& response) {
  const Window window = window_of(request);
  const uint64_t pixels = number_of(request, "pixels");
  if (pixels == 0 || pixels > kMostPixels)
    throw Refusal(Status::kTooLarge, "that is no screen's width");
  const double scale = static_cast<double>(pixels) /
                       std::max(1.0, static_cast<double>(window.end_ns - window.start_ns));
  const auto x_of = [&](uint64_t ns) {
    return scale *
           static_cast<double>(std::clamp(ns, window.start_ns, window.end_ns) - window.start_ns);
  };
  std::vector<float> values;
  for (const size_t track : tracks_of(request)) {
    const std::vector<Node> nodes = slices_in(index, track, window, static_cast<uint32_t>(pixels));
    values.push_back(static_cast<float>(nodes.size()));
    for (const Node& node : nodes) {
      const auto span_ns = static_cast<double>(node.end_ns - node.start_ns);
      for (const double value : {x_of(node.start_ns), x_of(node.end_ns) - x_of(node.start_ns),
                                 static_cast<double>(node.label), static_cast<double>(node.events),
                                 span_ns > 0 ? static_cast<double>(node.busy_ns) / span_ns : 1,
                                 static_cast<double>(node.failed)}) {
        values.push_back(static_cast<float>(value));
      }
    }
  }
  response.set_content(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float),
                       "application/octet-stream");
}

Json event_json(const Index& index, Place place) {
  const Slice slice = slice_at(index, place);
  return {{"track", place.track},           {"at", place.at},
          {"label", uint64_t{slice.label}}, {"start_ns", slice.start_ns},
          {"end_ns", slice.end_ns},         {"enqueue_ns", slice.enqueue_ns},
          {"bytes", uint64_t{slice.bytes}}, {"failed", slice.failed != 0}};
}

Json linked_event_json(const Index& index, const std::optional<Place>& place) {
  if (!place) return nullptr;
  Json json = event_json(index, *place);
  json["links"] = report::array_of(linked_events(index, *place),
                                   [&](Place other) { return event_json(index, other); });
  return json;
}

Json event_asked(const Index& index, const Request& request) {
  const size_t track = number_of(request, "track");
  return linked_event_json(index, request.has_param("at")
                                      ? Place{track, number_of(request, "at")}
                                      : event_near(index, track, number_of(request, "time"),
                                                   number_of(request, "slack")));
}

Json event_found(const Index& index, const Request& request) {
  const Search search{
      request.get_param_value("text"), number_of(request, "from"), request.has_param("backwards"),
      request.has_param("whole"),
      request.has_param("process") ? std::optional(number_of(request, "process")) : std::nullopt};
  if (search.text.size() > kLongestSearch)
    throw Refusal(Status::kTooLarge, "that text is too long");
  return linked_event_json(index, find_event(index, search));
}

Json totals_asked(const Index& index, const Request& request) {
  std::map<uint32_t, Tally> totals;
  for (const size_t track : tracks_of(request))
    add_totals(index, track, window_of(request), totals);
  return report::array_of(totals, [](const auto& entry) {
    const auto& [label, total] = entry;
    return Json{{"label", label},
                {"events", total.events},
                {"total_ns", total.total_ns},
                {"bytes", total.bytes}};
  });
}

[[noreturn]] void no_such_route() { throw Refusal(Status::kNotFound, "there is no such page"); }

void answer_from_index(Library& library, std::string_view part, const Request& request,
                       Response& response) {
  const auto [opened, progress] =
      library.open(request.get_param_value("result"), part == "overview");
  if (!opened) {
    response.status = static_cast<int>(Status::kAccepted);
    return answer(response, {{"progress", progress}});
  }
  const Index& index = *opened;
  if (part == "overview") return answer_text(response, index.overview());
  if (part == "timeline") return answer_text(response, index.timeline());
  if (part == "memory") return answer_text(response, index.memory(number_of(request, "process")));
  if (part == "slices") return answer_slices(index, request, response);
  if (part == "event") return answer(response, event_asked(index, request));
  if (part == "search") return answer(response, event_found(index, request));
  if (part == "totals") return answer(response, totals_asked(index, request));
  no_such_route();
}

// Copying a deep value would use up the stack.
Json form_of(const Request& request) {
  return Json::parse(request.body, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > 3) throw Refusal(Status::kBadRequest, "the form is nested too deeply");
    return true;
  });
}

class Routes {
 public:
  explicit Routes(const Services& services) : services_(services), page_(report::served_page()) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    SHA256(reinterpret_cast<const unsigned char*>(page_.script_text.data()),
           page_.script_text.size(), hash.data());
    std::array<char, size_t{2} * SHA256_DIGEST_LENGTH> base64{};
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()), hash.data(), hash.size());
    policy_ = fmt::format(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        base64.data());
  }

  [[nodiscard]] const std::string& policy() const { return policy_; }

  // Before the body is read.
  void admit(const Request& request) const {
    services_.access.check_source(request);
    if (request.method != "GET" && request.method != "HEAD" && request.method != "POST") {
      throw Refusal(Status::kBadMethod, "only GET and POST are answered");
    }
    const bool has_body = request.has_header("Content-Length");
    if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
        (has_body
             ? number_in(request.get_header_value("Content-Length"), "the length") > kMaxBodyBytes
             : request.method == "POST")) {
      throw Refusal(Status::kTooLarge,
                    "a request's body must be plain, and state a length of at most 64 KiB");
    }
    if (request.method == "POST" || !path_of(request).empty())
      services_.access.check_cookie(request);
  }

  void get(const Request& request, Response& response) const {
    constexpr std::string_view kOfResult = "api/result/";
    const std::string path = path_of(request);
    if (path.empty()) return give_page(request, response);
    if (path.starts_with(kOfResult)) {
      return answer_from_index(services_.library, path.substr(kOfResult.size()), request, response);
    }
    if (path == "api/session") {
      return answer(response, {{"host", host_name()},
                               {"directory", services_.library.directory().string()},
                               {"profiling", services_.runs != nullptr}});
    }
    if (path == "api/results") return answer(response, services_.library.list());
    if (path == "api/runs") return answer(response, runs().list());
    if (path != "api/run") no_such_route();
    answer(response, runs().status(request.get_param_value("name"), number_of(request, "from")));
  }

  void post(const Request& request, Response& response) const {
    const std::string path = path_of(request);
    const Json form = form_of(request);
    if (path == "api/runs") return answer(response, {{"name", runs().start(form)}});
    if (path != "api/steer") no_such_route();
    runs().steer(form.at("name"), form.at("action"));
    answer(response, Json::object());
  }

 private:
  // It holds no data, and tells one who is refused how to log in.
  void give_page(const Request& request, Response& response) const {
    try {
      if (request.has_param("token") && request.method == "GET") {
        services_.access.log_in(request.get_param_value("token"), response);
      } else {
        services_.access.check_cookie(request);
      }
    } catch (const Refusal& refusal) {
      response.status = static_cast<int>(refusal.status());
    }
    response.set_content(page_.html, "text/html; charset=utf-8");
  }

  // A proxy may or may not take the base's path off.
  [[nodiscard]] std::string path_of(const Request& request) const {
    const std::string& base = services_.access.base_path();
    if (!request.path.starts_with('/')) no_such_route();
    return request.path.substr(request.path.starts_with(base) ? base.size() : 1);
  }

  [[nodiscard]] Runs& runs() const {
    if (services_.runs == nullptr) {
      throw Refusal(Status::kForbidden, "the server was started without --enable-server-profiling");
    }
    return *services_.runs;
  }

  Services services_;
  report::WebPage page_;
  std::string policy_;
};

bool attempt(Response& response, const auto& work) {
  const auto refuse = [&](Status status, const char* reason) {
    response.status = static_cast<int>(status);
    answer(response, {{"error", reason}});
    return false;
  };
  try {
    work();
    return true;
  } catch (const Refusal& refusal) {
    return refuse(refusal.status(), refusal.what());
  } catch (const Json::exception&) {
    return refuse(Status::kBadRequest, "the request is not of the form that is expected");
  } catch (const std::out_of_range&) {
    return refuse(Status::kNotFound, "the result has no such part");
  } catch (const std::exception& error) {
    return refuse(Status::kUnreadable, error.what());
  }
}

}  // namespace

void add_routes(httplib::Server& server, const Services& services) {
  const auto routes = std::make_shared<const Routes>(services);
  server.set_default_headers({{"Content-Security-Policy", routes->policy()},
                              {"Cache-Control", "no-store"},
                              {"Cross-Origin-Resource-Policy", "same-origin"},
                              {"Referrer-Policy", "same-origin"},
                              {"X-Content-Type-Options", "nosniff"}});
  // The library matches paths by regular expressions, which recurse. So only a POST is left to it,
  // to read its body, and only if its path is short.
  server.set_pre_routing_handler([routes](const Request& request, Response& response) {
    constexpr size_t kLongestPath = 512;
    const bool is_post = request.method == "POST";
    const bool admitted = attempt(response, [&] {
      routes->admit(request);
      if (request.path.size() > kLongestPath) no_such_route();
      if (!is_post) routes->get(request, response);
    });
    return admitted && is_post ? httplib::Server::HandlerResponse::Unhandled
                               : httplib::Server::HandlerResponse::Handled;
  });
  server.Post(".*", [routes](const Request& request, Response& response) {
    attempt(response, [&] { routes->post(request, response); });
  });
}

}  // namespace gpuwhy::serve
