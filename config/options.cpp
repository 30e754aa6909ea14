#include "config/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "config/values.h"

namespace tailrace::config {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char each : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (each == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

OptionSpecs concat(OptionSpecs first, const OptionSpecs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void Options::add_defaults(const OptionSpecs& specs) {
  for (const OptionSpec& spec : specs) {
    if (!spec.default_value.empty())
      defaults_.emplace(spec.name, parse_setting(spec, std::string(spec.default_value)));
  }
}

void Options::set(std::string_view name, Setting setting) {
  settings_[std::string(name)] = std::move(setting);
}

void Options::erase(std::string_view name) {
  std::erase_if(settings_,
                [&](const auto& each) { return each.first.substr(0, each.first.find('.')) == name; });
}

void Options::nest(const std::string& name, const Options& fields) {
  for (const auto& [field, setting] : fields.settings_) set(fmt::format("{}.{}", name, field), setting);
  for (const auto& [field, setting] : fields.defaults_)
    defaults_[fmt::format("{}.{}", name, field)] = setting;
}

void Options::override_with(const Options& other) {
  place_ = other.place_;
  origin_ = other.origin_;
  defaults_.insert(other.defaults_.begin(), other.defaults_.end());
  std::erase_if(settings_,
                [&](const auto& each) { return other.has(each.first.substr(0, each.first.find('.'))); });
  if (other.has("every")) settings_.erase("schedule");
  if (other.has("schedule")) settings_.erase("every");
  for (const auto& [name, setting] : other.settings_) set(name, setting);
}

const Setting* Options::find(std::string_view name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? nullptr : &found->second;
}

std::string Options::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? find(name)->text : std::string(fallback);
}

const Setting& Options::value(std::string_view name) const {
  static const Setting none;
  if (const Setting* const given = find(name)) return *given;
  const auto found = defaults_.find(name);
  return found == defaults_.end() ? none : found->second;
}

Duration Options::duration(std::string_view name) const {
  return Duration(static_cast<Duration::rep>(number(name)));
}

double Options::number(std::string_view name, double fallback) const {
  return has(name) ? find(name)->number : fallback;
}

Duration Options::duration(std::string_view name, Duration fallback) const {
  return has(name) ? duration(name) : fallback;
}

std::vector<Options> Options::parts(std::string_view name) const {
  std::vector<Options> found;
  while (static_cast<double>(found.size()) < number(name)) {
    const std::string part = fmt::format("{}.{}", name, found.size());
    const auto fields_among = [prefix = part + "."](const Settings& all) {
      Settings fields;
      for (auto each = all.lower_bound(prefix); each != all.end() && each->first.starts_with(prefix); ++each)
        fields.emplace(each->first.substr(prefix.size()), each->second);
      return fields;
    };
    Options& options = found.emplace_back(place(part), value(part).origin);
    options.settings_ = fields_among(settings_);
    options.defaults_ = fields_among(defaults_);
  }
  return found;
}

FileError Options::error_at(std::string_view name, std::size_t offset, const Error& cause) const {
  const Setting& setting = value(name);
  Spot spot = setting.start;
  for (const char each : setting.text.substr(0, offset)) {
    if (each == '\n') spot = {spot.line + 1, 0};
    if ((static_cast<unsigned char>(each) & 0xc0U) != 0x80U) ++spot.column;
  }
  Origin origin = setting.origin;
  origin.span.begin = spot;
  const std::string file = place(name).substr(0, place(name).rfind(':'));
  return {cause, fmt::format("{}:{}:{}", file, spot.line, spot.column), origin};
}

const std::string& Options::place(std::string_view name) const {
  return has(name) ? find(name)->place : place_;
}

FileError Options::error(std::string_view name, const std::string& message, std::string hint) const {
  return error(name, Error(Fault::kConfig, message, std::move(hint)));
}

FileError Options::error(std::string_view name, const Error& cause) const {
  return {cause, place(name), has(name) ? find(name)->origin : origin_};
}

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t kMostListed = 20;
  if (known.empty()) return "there are none to choose from";
  const auto distance = [&](const std::string& other) {
    return edit_distance(lower_case(name), lower_case(other));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= 1 + (name.size() / 4)) return fmt::format("did you mean \"{}\"?", nearest);
  std::vector<std::string> listed;
  for (const std::string& each : known) {
    if (std::ranges::count(listed, each) == 0) listed.push_back(each);
    if (listed.size() > kMostListed) break;
  }
  if (listed.size() > kMostListed) {
    listed.resize(kMostListed);
    listed.back() = "...";
  }
  return "choose from: " + join(listed);
}

}  // namespace tailrace::config
