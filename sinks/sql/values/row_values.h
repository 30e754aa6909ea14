#pragma once

#include "sinks/modes/load_modes.h"
#include "sinks/sql/shape.h"
#include "sinks/sql/values/enum_labels.h"
#include "sinks/sql/values/value_fitter.h"
#include "sinks/sql/write_steps.h"

namespace tailrace::sinks {

// Sees to it that the columns of a target take the values of one version's rows.
class RowValues {
 public:
  // `layout` is that of `version`, and `rows` are its rows as they are written.
  RowValues(const Route& route, db::Database& database, const db::TableInfo& table, const Shape& shape,
            const Schema& version, const Schema& layout, const Schema& rows);

  // Adds new labels to the target, and replaces the values that do not fit. `steps` counts and keeps those.
  // Returns the keys of the rows that had any.
  std::vector<std::string_view> fit(RowChanges& changes, WriteSteps& steps);
  // After the target has rejected these rows: if it is one, and a value is the cause, throws an error that
  // says what to do about it.
  void explain(const Error& rejection, WriteSteps::Changes changes);

 private:
  void fit_rows(RowChanges::Changes& changes, WriteSteps& steps, std::vector<std::string_view>& refitted);

  ValueFitter fitter_;
  EnumLabels labels_;
};

}  // namespace tailrace::sinks
