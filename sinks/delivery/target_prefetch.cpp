#include "sinks/delivery/target_prefetch.h"

#include "sinks/naming/table_naming.h"

namespace tailrace::sinks {
namespace {

std::vector<TargetSpec> specs_named(
    const std::vector<ConfiguredTable>& tables,
    const std::function<std::vector<TableName>(const ConfiguredTable&)>& names) {
  std::vector<TargetSpec> specs;
  for (const ConfiguredTable& table : tables) {
    try {
      for (TableName& name : names(table))
        specs.push_back({.schema = table.schema, .target = std::move(name)});
    } catch (const Error& error) {  // It comes again, when the table is looked at.
      if (error.fault() == Fault::kTransient) throw;
    }
  }
  return specs;
}

}  // namespace

TargetPrefetch::~TargetPrefetch() {
  if (catalog_ != nullptr) catalog_->end_prefetch();
}

void TargetPrefetch::add(const std::vector<TargetSpec>& specs) {
  if (catalog_ != nullptr && !specs.empty()) catalog_->prefetch(specs);
}

void TargetPrefetch::add(const std::vector<ConfiguredTable>& tables) {
  if (catalog_ == nullptr) return;
  // Naming a table asks whether the targets that it has loaded still exist.
  if (const auto* const naming = capability<TableNaming>(sink_)) {
    add(specs_named(tables, [&](const ConfiguredTable& each) {
      return naming->loaded_targets(*each.schema, each.options);
    }));
  }
  add(specs_named(tables, [&](const ConfiguredTable& each) {
    return std::vector{sink_.target(*each.schema, each.options)};
  }));
}

}  // namespace tailrace::sinks
