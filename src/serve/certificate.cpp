#include "serve/certificate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "format/atomic_file.hpp"
#include "format/error.hpp"
#include "serve/state.hpp"

namespace gpuwhy::serve {
namespace {

namespace fs = std::filesystem;

// Some browsers refuse a longer life.
constexpr long kLifeS = 397L * 24 * 3600;
constexpr long kRenewalS = 7L * 24 * 3600;

template <class Object, class Result>
auto own(Object* object, Result (*release)(Object*)) {
  if (object == nullptr) throw Error("OpenSSL could not make a certificate");
  return std::unique_ptr<Object, Result (*)(Object*)>(object, release);
}

std::string self_signed_pem() {
  const auto key = own(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const auto certificate = own(X509_new(), X509_free);
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made),
                          std::stoull(new_secret().substr(0, 15), nullptr, 16));
  X509_gmtime_adj(X509_getm_notBefore(made), -3600);
  X509_gmtime_adj(X509_getm_notAfter(made), kLifeS);
  X509_set_pubkey(made, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("gpuwhy"), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  for (const auto& [id, value] : std::initializer_list<std::pair<int, std::string>>{
           {NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1,IP:::1,DNS:" + host_name()},
           {NID_basic_constraints, "critical,CA:FALSE"},
           {NID_ext_key_usage, "serverAuth"}}) {
    const auto extension =
        own(X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), X509_EXTENSION_free);
    X509_add_ext(made, extension.get(), -1);
  }
  const auto text = own(BIO_new(BIO_s_mem()), BIO_free);
  if (X509_sign(made, key.get(), EVP_sha256()) == 0 || PEM_write_bio_X509(text.get(), made) == 0 ||
      PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 0) {
    throw Error("OpenSSL could not sign a certificate");
  }
  std::string pem(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

// The server would only say that it is not valid.
TlsContext load(const fs::path& certificate, const fs::path& key) {
  const auto refuse = [](const char* what, const fs::path& path) {
    const unsigned long code = ERR_get_error();
    const char* reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return Error(fmt::format("cannot use the {} in {}: {}", what, path.string(),
                             reason != nullptr ? reason : "it is not PEM"));
  };
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()) != 1) {
    throw refuse("certificate", certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    throw refuse("key", key);
  }
  return context;
}

Certificate checked(const fs::path& chain, const fs::path& key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  X509_digest(SSL_CTX_get0_certificate(load(chain, key).get()), EVP_sha256(), hash.data(), nullptr);
  return {chain, key, fmt::format("{:02x}", fmt::join(hash, ""))};
}

}  // namespace

Certificate certificate_for(const Options& options) {
  if (!options.certificate.empty()) {
    return checked(options.certificate, options.key.empty() ? options.certificate : options.key);
  }
  const fs::path path = state_folder() / (host_name() + ".pem");
  try {
    const TlsContext kept = load(path, path);
    time_t soon = time(nullptr) + kRenewalS;
    if (X509_cmp_time(X509_get0_notAfter(SSL_CTX_get0_certificate(kept.get())), &soon) > 0)
      return checked(path, path);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is made again
  }
  format::AtomicFile file(path);
  file.append(self_signed_pem());
  if (!file.commit())
    throw Error(fmt::format("cannot write {}: {}", path.string(), strerror(errno)));
  return checked(path, path);
}

}  // namespace gpuwhy::serve
