// `tailrace demo --console`: a daemon between SQLite files in a temporary folder, and a shop that keeps it
// busy.

#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "api/http/tokens.h"
#include "api/servers.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/commands/scratch_folder.h"
#include "daemon/daemon.h"
#include "daemon/listen_address.h"
#include "daemon/signals.h"
#include "db/database.h"

namespace tailrace::cli {
namespace {

constexpr std::string_view kBusyConfig = R"(
[sources.shop]
url = "sqlite:shop.db"

[sinks.warehouse]
url = "sqlite:warehouse.db"

[sinks.archive]
url = "jsonl:archive"

[[tables]]
name = "orders"
capture = "trigger"
rules = [{ name = "has a price", check = "cents > 0", on_fail = "quarantine" }]

[[tables]]
name = "products"
capture = "trigger"

[[tables]]
name = "stock"
capture = "compare"
every = "3s"
sinks = ["warehouse"]

[flows.sales]
file = "sales.toml"

[jobs.report]
file = "report.toml"
every = "1m"

[console]
port = )";

constexpr std::string_view kSalesFlow = R"toml(steps = [
  { name = "orders", kind = "query", connection = "warehouse", table = "orders" },
  { name = "products", kind = "query", connection = "warehouse", sql = "SELECT id, name FROM products" },
  { name = "wanted", kind = "filter", from = "orders", where = "lower(status) = lower(${status})" },
  { name = "named", kind = "lookup", from = ["wanted", "products"], on = { id = "product" } },
  { name = "totals", kind = "group", by = "name", aggregates = { orders = "count(*)", cents = "sum(cents)" } },
  { name = "sales", kind = "insert", connection = "warehouse", table = "sales", create = true, clear = true },
]
parameters = { status = "paid" }
)toml";

constexpr std::string_view kReportJob = R"toml(entries = [
  { kind = "sync" },
  { name = "download", kind = "program", command = ["sleep", "${seconds}"] },
  { kind = "quality", after = "sync", allow = 1000 },
  { kind = "verify", after = "sync", tables = "products" },
  { name = "sales", kind = "flow", file = "sales.toml", after = ["quality", "verify", "download"] },
  { name = "alarm", kind = "program", command = ["true"], after_failure = "sales" },
]
parameters = { seconds = 2 }
)toml";

constexpr const char* kBusyShop = R"(
    PRAGMA journal_mode = WAL;
    CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, cents INTEGER);
    CREATE TABLE stock (product INTEGER PRIMARY KEY, pieces INTEGER);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, product INTEGER, cents INTEGER, status TEXT);
    INSERT INTO products VALUES (1, 'kettle', 2900), (2, 'teapot', 1850), (3, 'cup', 450), (4, 'tray', 1200);
    INSERT INTO stock SELECT id, 500 FROM products;
    INSERT INTO orders VALUES (1, 2, 1850, 'paid'), (2, 1, 0, 'held'), (3, 3, -450, 'held');)";

// The orders come in waves. Each is paid, shipped, and in the end removed.
void trade(db::Database& shop, int tick) {
  const int orders = 3 + static_cast<int>(std::lround(2 * std::sin(tick / 25.0)));
  db::Transaction transaction(shop);
  for (int order = 0; order < orders; ++order)
    shop.execute(
        "INSERT INTO orders (product, cents, status) SELECT id, cents, 'open' FROM products ORDER BY "
        "random() LIMIT 1");
  shop.execute(R"(
      UPDATE orders SET status = 'shipped' WHERE id IN (SELECT id FROM orders WHERE status = 'paid' ORDER BY id DESC LIMIT 9 OFFSET 60);
      UPDATE orders SET status = 'paid' WHERE id IN (SELECT id FROM orders WHERE status = 'open' ORDER BY id DESC LIMIT 9 OFFSET 20);
      DELETE FROM orders WHERE id IN (SELECT id FROM orders WHERE status = 'shipped' ORDER BY id DESC LIMIT 2 OFFSET 100))");
  if (tick % 10 == 0)
    shop.execute("UPDATE stock SET pieces = abs(random() % 500) WHERE product = 1 + abs(random() % 4)");
  if (tick % 25 == 0) shop.execute("UPDATE products SET cents = 400 + abs(random() % 100) WHERE id = 3");
  transaction.commit();
}

}  // namespace

int console_demo_command(const std::string& port) {
  const daemon::Signals signals(false);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  config::Options usual;
  usual.add_defaults(daemon::console_options());
  const config::OptionSpec ports{"--port", config::OptionType::kCount};
  const double number = port.empty() ? usual.number("port") : config::parse_setting(ports, port).number;
  const ScratchFolder folder;
  std::ofstream(folder.path() / "tailrace.toml")
      << fmt::format("log_level = \"warning\"\n{}{}\n", kBusyConfig, number);
  std::ofstream(folder.path() / "sales.toml") << kSalesFlow;
  std::ofstream(folder.path() / "report.toml") << kReportJob;
  const config::Config config = daemon::load_config(folder.path() / "tailrace.toml", config::Secrets::kRead);
  log::set_style(config.log_style);
  const std::unique_ptr<db::Database> shop =
      db::connect(config.sources[0], db::Purpose::kTarget, signals.token());
  shop->execute(kBusyShop);
  daemon::enter_state_folder(config.state_dir);
  const std::string token = api::Tokens(config.state_dir).add("demo", true);
  const daemon::Daemon running(config, signals.token(), api::make_servers);
  print_result(
      fmt::format("A shop in {} is taking orders. Watch it here, and end with Ctrl-C:\n\n  "
                  "http://127.0.0.1:{}/#token={}\n\n",
                  folder.path().string(), number, token));
  try {
    for (int tick = 1;; ++tick) {
      trade(*shop, tick);
      pause_for(Duration(200), signals.token());
    }
  } catch (const Interrupted&) {
    return 0;
  }
}

}  // namespace tailrace::cli
