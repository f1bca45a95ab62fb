#include "serve/access.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "model/symbols/texts.hpp"
#include "serve/refusal.hpp"

namespace gpuwhy::serve {
namespace {

std::string lower(std::string text) {
  for (char& letter : text) letter = static_cast<char>(tolower(static_cast<unsigned char>(letter)));
  return text;
}

// A tunnel may have any port at its other end.
std::string without_port(const std::string& host) {
  const size_t colon = host.rfind(':');
  return lower(colon != std::string::npos && !host.ends_with(']') ? host.substr(0, colon) : host);
}

bool is_address(const std::string& name) {
  in6_addr parsed{};
  return name.starts_with('[') && name.ends_with(']')
             ? inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &parsed) == 1
             : inet_pton(AF_INET, name.c_str(), &parsed) == 1;
}

}  // namespace

BaseUrl BaseUrl::parse(const std::string& text) {
  if (text.empty()) return {};
  const std::regex form(R"((https?://([-\w.]+|\[[\da-fA-F:]+\])(?::\d+)?)((?:/[-\w.~@]+)*)/?)");
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) {
    throw Error(fmt::format("--base-url: {} is not like https://host:port/path/", text));
  }
  std::string origin = lower(parts[1]);
  // A browser leaves the usual port out of an origin.
  if (origin.ends_with(origin.starts_with("https") ? ":443" : ":80"))
    origin.resize(origin.rfind(':'));
  return {origin, lower(parts[2]), parts[3].str() + "/"};
}

Access::Access(const Options& options, int port, const ServerState& state)
    : base_(BaseUrl::parse(options.base_url)),
      remote_(options.remote),
      http_(options.http),
      // Cookies know no ports, and tunnels bring many hosts to localhost.
      cookie_name_(fmt::format("gpuwhy-{}-{}", sha256_of(host_name()).substr(0, 8), port)),
      state_(state) {}

// Any other name may be an attacker's, made to resolve to this machine.
bool Access::is_own_name(const std::string& host) const {
  const std::string name = without_port(host);
  if (name.empty()) return false;
  if (name == "localhost" || name == "127.0.0.1" || name == "[::1]" || name == base_.host)
    return true;
  return remote_ && (name == lower(host_name()) || is_address(name));
}

void Access::check_source(const httplib::Request& request) const {
  const std::string host = request.get_header_value("Host");
  if (request.get_header_value_count("Host") != 1 || !is_own_name(host)) {
    throw Refusal(Status::kForbidden, "the server does not go by that name; give it --base-url");
  }
  // A browser leaves Origin out of a plain GET, but says whether another site asked for that.
  const std::string site = request.get_header_value("Sec-Fetch-Site");
  const bool is_visit = request.get_header_value("Sec-Fetch-Dest") == "document";
  const std::string origin = lower(request.get_header_value("Origin"));
  const bool is_own = !request.has_header("Origin")
                          ? request.method != "POST" && (is_visit || site.empty() ||
                                                         site == "same-origin" || site == "none")
                          : origin == (http_ ? "http://" : "https://") + lower(host) ||
                                (!origin.empty() && origin == base_.origin);
  if (!is_own)
    throw Refusal(Status::kForbidden, "the request does not come from gpuwhy's own page");
}

void Access::check_cookie(const httplib::Request& request) const {
  const std::string cookies = request.get_header_value("Cookie");
  const std::lock_guard lock(mutex_);
  for (std::string_view cookie : model::split(cookies, ';')) {
    cookie.remove_prefix(std::min(cookie.find_first_not_of(' '), cookie.size()));
    if (cookie.starts_with(cookie_name_ + "=") &&
        sessions_.contains(sha256_of(cookie.substr(cookie_name_.size() + 1)))) {
      return;
    }
  }
  throw Refusal(Status::kUnauthorized, "this browser has not logged in");
}

void Access::log_in(const std::string& token, httplib::Response& response) {
  if (!state_.redeem(token)) {
    throw Refusal(Status::kUnauthorized, "that URL has been used, or is not this server's");
  }
  const std::string session = new_secret();
  const std::lock_guard lock(mutex_);
  sessions_.insert(sha256_of(session));
  const bool is_secure = base_.origin.empty() ? !http_ : base_.origin.starts_with("https");
  response.set_header("Set-Cookie",
                      fmt::format("{}={}; Path={}; HttpOnly; SameSite=Strict{}", cookie_name_,
                                  session, base_.path, is_secure ? "; Secure" : ""));
}

}  // namespace gpuwhy::serve
