#include "jobs/entry.h"

#include <fmt/core.h>

namespace tailrace::jobs {

std::string EntryContext::with_variables(const std::string& option, const std::string& written) const {
  try {
    return config::expand_variables(written, job.script.parameters);
  } catch (const Error& error) {
    throw entry.options.error(option, error);
  }
}

std::string EntryContext::text(const std::string& option) const {
  return with_variables(option, entry.options.text(option));
}

std::vector<std::string> EntryContext::texts(const std::string& option) const {
  std::vector<std::string> all = entry.options.names(option);
  for (std::string& each : all) each = with_variables(option, each);
  return all;
}

config::Variables EntryContext::pairs(const std::string& option) const {
  config::Variables all;
  for (const std::string& name : entry.options.names(option)) all[name] = text(join({option, name}, "."));
  return all;
}

std::filesystem::path EntryContext::path_of(const std::string& text) const {
  if (text.find('\0') != std::string::npos) throw Error(Fault::kOperatorAction, "a path holds a zero byte");
  return config::resolve_path(text, job.script.folder);
}

std::vector<std::string> texts_of(const Entry& entry) {
  std::vector<std::string> texts;
  for (const config::OptionSpec& spec : entry.kind->options) {
    // Defaults are left out, as the digest of these texts is stored with a run.
    texts.push_back(entry.options.text(spec.name, ""));
    for (const std::string& name : entry.options.names(spec.name))
      texts.insert(texts.end(), {name, entry.options.text(fmt::format("{}.{}", spec.name, name))});
  }
  return texts;
}

EntryKinds entry_kinds() {
  EntryKinds all;
  for (const EntryKinds& some : {data_entries(), logic_entries(), outside_entries()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace tailrace::jobs
