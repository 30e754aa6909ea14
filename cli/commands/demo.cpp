// `tailrace demo`: a real pipeline between two SQLite files in a temporary folder.

#include <fmt/core.h>

#include <array>
#include <fstream>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/commands/scratch_folder.h"
#include "daemon/service.h"
#include "db/database.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfig = R"([sources.shop]
url = "sqlite:shop.db"

[sinks.warehouse]
url = "sqlite:warehouse.db"

[[tables]]
name = "*"
capture = "trigger"
)";

constexpr const char* kShop = R"(
    CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, cents INTEGER);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, product INTEGER, status TEXT);
    INSERT INTO products VALUES (1, 'kettle', 2900), (2, 'teapot', 1850);
    INSERT INTO orders VALUES (1, 2, 'paid'), (2, 1, 'open');)";

constexpr std::array kEdits = {
    "INSERT INTO orders VALUES (3, 1, 'open')", "UPDATE orders SET status = 'paid' WHERE id = 2",
    "UPDATE products SET cents = 2900 WHERE id = 1", "DELETE FROM orders WHERE id = 1"};

std::string values_of(std::string_view row) {
  std::vector<std::string> values;
  for (RowReader reader(row); !reader.done();) values.push_back(to_text(reader.next()));
  return "(" + join(values) + ")";
}

// Runs the pipeline once, and prints what it labelled.
void sync_and_show(daemon::Service& service) {
  const stream::Stream& stream = service.supervisors()[0]->stream();
  const Seq before = stream.log().head().whole;
  const std::vector<daemon::TableCounts> counted = service.counts();
  if (service.run_once())
    throw Error(Fault::kOperatorAction, "the demo could not go on", "see the message above");
  const auto show = [](Label label, const std::string& table, const std::string& detail) {
    print_result(fmt::format("    {:<10} {:<9} {}\n", label_name(label), table, detail));
  };
  stream.log().each(before, stream.log().head().whole, [&](const Event& event) {
    std::vector<std::string> images;
    for (const std::string_view row : {event.before, event.after}) {
      if (!row.empty()) images.push_back(values_of(row));
    }
    show(event.label, stream.catalog().schema(event.schema).name.text(), join(images, " -> "));
  });
  for (const daemon::TableCounts& table : service.counts(counted)) {
    const std::uint64_t rows = table.counts[Label::kIdentical];
    if (rows > 0) show(Label::kIdentical, table.table, fmt::format("{} row, counted but not sent", rows));
  }
}

}  // namespace

int demo_command() {
  log::set_style({.least = log::Level::kWarning});
  const ScratchFolder folder;
  const fs::path file = folder.path() / "tailrace.toml";
  std::ofstream(file) << kConfig;
  const config::Config config = daemon::load_config(file, config::Secrets::kRead);
  const std::unique_ptr<db::Database> shop = db::connect(config.sources[0], db::Purpose::kTarget, {});
  shop->execute(kShop);

  const Descriptor lock = daemon::lock_state_folder(config.state_dir);
  daemon::Service service(config, stream::Access::kWrite, {});
  print_result(fmt::format(
      "A shop in one SQLite file, a warehouse in another, and this tailrace.toml:\n\n{}\n", kConfig));
  print_result("The first load reads what is there:\n");
  sync_and_show(service);
  print_result("\nThen each statement becomes an event:\n");
  for (const char* edit : kEdits) {
    print_result(fmt::format("\n  {}\n", edit));
    shop->execute(edit);
    sync_and_show(service);
  }

  const std::unique_ptr<db::Database> warehouse = db::connect(config.sinks[0], db::Purpose::kSource, {});
  std::vector<std::vector<std::string>> lines = {{"", "table", "shop", "warehouse"}};
  for (const std::string table : {"orders", "products"}) {
    const std::string everything = fmt::format("SELECT * FROM {} ORDER BY id", table);
    const db::TextRows expected = shop->query(everything);
    const db::TextRows actual = warehouse->query(everything);
    if (actual != expected)
      throw Error(Fault::kOperatorAction, "the warehouse differs in " + table, "please report this");
    for (std::size_t at = 0; at < actual.size(); ++at)
      lines.push_back({"", table, join(expected[at]), join(actual[at])});
  }
  print_result(fmt::format("\nThe target equals the source:\n\n{}\n", format_table(lines)));
  print_result(
      "For your own databases, let `tailrace init` write such a file, then use `tailrace check` and "
      "`tailrace run`.\n");
  return 0;
}

}  // namespace tailrace::cli
