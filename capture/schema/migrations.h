#pragma once

#include "capture/schema/interim.h"
#include "capture/transforms.h"

namespace tailrace::capture {

// Lets the decoder of a log follow its tables through migrations. The log may be behind the catalog as it was
// last read, or ahead of it. Every call may come in the middle of a transaction.
class Migrations {
 public:
  // Gives the table a plan from the present catalog. Returns false if its rows cannot go on under that.
  using Replan = std::function<bool(Table&, const db::TableInfo& present)>;

  Migrations(SourceContext context, stream::Stream& stream, BatchBuilder& builder, Transforms& transforms,
             Replan replan)
      : context_(std::move(context)),
        stream_(stream),
        builder_(builder),
        transforms_(transforms),
        replan_(std::move(replan)) {}

  // Makes sure that the table's plan is no older than the transaction `tx`. Returns false if it must lose
  // track. Its earlier bindings are of no further use if its version has changed.
  bool look_again(Table& table, std::string_view tx);

  // Nothing if the table must lose track. It too may give the table a newer version.
  std::optional<Binding> bind(Table& table, const std::vector<ColumnMatch>& matches,
                              const DescribeLogged& describe);

 private:
  void widen(Table& table, const std::map<std::uint32_t, Type>& types);

  SourceContext context_;
  stream::Stream& stream_;
  BatchBuilder& builder_;
  Transforms& transforms_;
  Replan replan_;
};

// The plan under which the log's last rows of a table can be read, once the source has dropped it or has
// given it a definition that cannot continue `latest`. Nothing if there is none, or if it would show more.
[[nodiscard]] std::optional<Plan> last_plan(const SourceContext& context, const Definition& latest);

}  // namespace tailrace::capture
