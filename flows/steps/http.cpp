// http: one GET, or one for each row.

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/bundle.h"
#include "base/text.h"
#include "flows/formulas.h"

namespace tailrace::flows {
namespace {

// No message may quote the url, which can hold a secret.
class Http final : public Step {
 public:
  explicit Http(const Setup& setup)
      : Step(setup),
        formulas_(setup, fields()),
        url_(setup.options.text("url")),
        has_input_(!setup.inputs.empty()),
        tells_status_(setup.options.has("status_field")),
        most_bytes_(static_cast<std::size_t>(setup.options.number("max_size"))),
        stop_(context().stop.get_token()) {
    if (!setup.either("url", "url_from")) {
      formulas_.placed("url_from", [&] {
        url_from_ = transform::promoted(formulas_.formula("url_from").expression, Kind::kText).run;
      });
    }
    for (const std::string& name : setup.options.names("headers")) {
      const std::string line = name + ": " + setup.options.text("headers." + name);
      if (std::ranges::any_of(line, [](unsigned char each) { return std::iscntrl(each) != 0; }))
        throw setup.options.error("headers", "a header holds a line break or another control character",
                                  "remove it");
      headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    }
    output().push_back({setup.options.text("field"), kTextType});
    if (tells_status_) output().push_back({setup.options.text("status_field"), kCountType});
    configure(setup.options.duration("timeout"));
  }

  void take(std::size_t /*input*/, Row row) override {
    const Value url = url_from_ ? url_from_(formulas_.load(row)) : Value::text(url_);
    std::vector<Value> values(row.begin(), row.end());
    if (!url.is_null()) {
      const std::int64_t status = get(std::string(url.bytes));
      values.push_back(Value::text(body_));
      values.push_back(Value::integer(status));
    }
    values.resize(fields().size());
    out(values);
  }

  void finish() override {
    try {
      if (!has_input_) take(0, {});
    } catch (const BadValue& failure) {
      reject({}, "the request", failure.what(), "check the url and the server");
    }
  }

 private:
  void configure(Duration timeout) {
    using Write = std::size_t (*)(char*, std::size_t, std::size_t, Http*);
    using Progress = int (*)(Http*, curl_off_t, curl_off_t, curl_off_t, curl_off_t);
    const Write write = [](char* bytes, std::size_t /*one*/, std::size_t size, Http* self) {
      return self->body_.append(bytes, size).size() > self->most_bytes_ ? 0 : size;
    };
    const Progress progress = [](Http* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
      return self->stop_.stop_requested() ? 1 : 0;
    };
    CURL* const curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    // Another host would get the headers too, and they may hold a key.
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, headers_ ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::min<std::int64_t>(timeout.count(), INT32_MAX));
    if (const std::string file = authorities_file(); !file.empty())
      curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tailrace");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, this);
  }

  std::int64_t get(const std::string& url) {
    if (url.find('\0') != std::string::npos) throw BadValue("the url holds a zero byte");
    body_.clear();
    curl_easy_setopt(curl_.get(), CURLOPT_URL, url.c_str());
    const CURLcode result = curl_easy_perform(curl_.get());
    check_stop();
    if (body_.size() > most_bytes_) throw BadValue("the answer is larger than max_size");
    if (result != CURLE_OK) throw BadValue(curl_easy_strerror(result));
    std::int64_t status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 != 2 && !tells_status_)
      throw BadValue(fmt::format("the server answers with status {}", status));
    if (!is_utf8(body_)) throw BadValue("the answer is no UTF-8 text");
    if (body_.starts_with("\xef\xbb\xbf")) body_.erase(0, 3);
    return status;
  }

  Formulas formulas_;
  std::string url_;
  std::function<Value(Frame&)> url_from_;
  bool has_input_;
  bool tells_status_;
  std::size_t most_bytes_;
  std::stop_token stop_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::string body_;
};

}  // namespace

StepKinds http_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "http",
       .help = "Gives the answer to a GET request, once or for each input row. It needs `url` or `url_from`.",
       .ports = {.least_inputs = 0},
       .execution = ExecutionClass::kWaits,
       .options = {{.name = "url", .help = "The address."},
                   {.name = "url_from",
                    .role = kExpression,
                    .help = "An expression that gives the address for each row."},
                   {.name = "headers",
                    .type = kPairs,
                    .role = kSecret,
                    .help = "The request's headers. Redirects are followed only if there are none."},
                   {.name = "field",
                    .role = kNewField,
                    .default_value = "body",
                    .help = "The field for the answer."},
                   {.name = "status_field",
                    .role = kNewField,
                    .help = "A field for the status. Without it, a status outside 200 to 299 is an error."},
                   {.name = "timeout",
                    .type = kDuration,
                    .default_value = "60s",
                    .help = "How long to wait for an answer."},
                   {.name = "max_size",
                    .type = kSize,
                    .default_value = "64MB",
                    .help = "The largest answer that is accepted."}},
       .make = make_step<Http>}};
}

}  // namespace tailrace::flows
