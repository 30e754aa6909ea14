#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "db/postgres/connection.h"
#include "stream/stream.h"

// The publication and the slot, as the catalog shows them and as an administrator provides them.
namespace tailrace::capture::wal {

constexpr std::string_view kPublicationSettings =
    "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

constexpr const char* kStreamComment = "Tailrace stream ";

// On the publication that `check --sql` makes.
constexpr std::string_view kProvidedComment = "For Tailrace";

// The first version of PostgreSQL that can publish generated columns, and that fails the updates of a table
// whose replica identity has an unpublished one.
constexpr int kPublishesGeneratedColumns = 18'00'00;

// They need no quoting inside quotes.
struct Names {
  std::string slot;
  std::string publication;

  // Those of the configuration. Throws if one is unfit.
  static Names of(const SourceContext& context);
  // Those that were last used.
  static std::optional<Names> load(const stream::Stream& stream);
  void save(stream::Stream& stream) const;

  // The temporary slot that exists while a process reads the slot's backlog.
  [[nodiscard]] std::string slot_copy() const;

  bool operator==(const Names&) const = default;
};

struct PublicationFacts {
  std::string id;        // Tells it from an earlier one of the same name.
  std::string identity;  // Also tells it from itself with other settings.
  std::string comment;
  bool has_settings = false;
  bool has_generated_columns = false;
  bool may_be_altered = false;  // By our role.

  [[nodiscard]] bool is_from_our_script() const { return comment == kProvidedComment; }
  [[nodiscard]] bool is_of_a_stream() const { return comment.starts_with(kStreamComment); }
};
[[nodiscard]] std::optional<PublicationFacts> find_publication(db::postgres::Connection& connection,
                                                               const std::string& name);

// What most steps need to know. It is read in one round trip, and handed from one step to the next.
struct ObjectFacts {
  Names names;
  std::optional<PublicationFacts> publication;
  bool is_standby = false;
  // Whether we make the publication and choose its tables. Otherwise an administrator does: if create_objects
  // is false, on a standby, and if `check --sql` has made one that our role cannot take over.
  bool is_managed = false;

  static ObjectFacts read(const SourceContext& context, const Names& names);
  static ObjectFacts read(const SourceContext& context) { return read(context, Names::of(context)); }
};

[[nodiscard]] std::string publication_creation(const db::postgres::Connection& connection,
                                               const std::string& name);
// The SQL that makes a publication send the values of stored generated columns.
[[nodiscard]] std::string generated_columns_publishing(const std::string& publication);

// The tables that it reports whole and under their own names. Each has an id that is new when it is added
// again.
[[nodiscard]] std::map<std::uint32_t, std::string> published_tables(db::postgres::Connection& connection,
                                                                    const std::string& name);

// The tables that were added to it by name.
struct Members {
  std::map<std::uint32_t, std::string> ids;       // Each is new when its table is added again.
  std::map<std::uint32_t, std::string> filtered;  // As filtered_tables().
  std::map<std::uint32_t, std::string> names;     // Quoted.
};
[[nodiscard]] Members read_members(db::postgres::Connection& connection, const std::string& name);

// The tables of which it leaves out rows or columns, with their quoted names.
[[nodiscard]] std::map<std::uint32_t, std::string> filtered_tables(db::postgres::Connection& connection,
                                                                   const std::string& name);

// The SQL that takes the row filter and the column list off a table.
[[nodiscard]] std::vector<std::string> filter_removal(const std::string& publication,
                                                      const std::string& table);

// For a publication that we manage. Throws if the configuration names a publication or a slot that no
// Tailrace has made.
void check_not_of_others(const SourceContext& context, const ObjectFacts& objects);

// For one that we do not manage. Throws if the publication or the slot is unfit, and sets the problem of each
// table that is not published.
void check_provided(const SourceContext& context, const ObjectFacts& objects,
                    const std::vector<Plan*>& plans);

// Throws if the publication belongs to another stream than `stream`, which may be null, or if the server
// refuses a replication connection.
void check_usable(const SourceContext& context, const stream::Stream* stream);

void set_up_objects(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script);
void tear_down_objects(const SourceContext& context, db::Script& script);

[[nodiscard]] std::optional<std::uint64_t> retained_bytes(const SourceContext& context,
                                                          const stream::Stream& stream);

}  // namespace tailrace::capture::wal
