#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/strategy.h"
#include "capture/wal/heirs.h"
#include "capture/wal/objects.h"
#include "capture/wal/requirements.h"
#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// Our publication: which tables the log reports. Its comment names the stream that it belongs to. One that an
// administrator made is used as it is.
class Publication {
 public:
  Publication(const Context& context, std::string name);

  // Nothing if there is no publication.
  [[nodiscard]] std::optional<bool> is_ours();

  // Creates it if need be, and throws if it is another stream's. Returns the facts as they are afterwards.
  ObjectFacts claim(const Names& names);

  // Throws a transient fault if the one that was claimed has been dropped, which PostgreSQL 18 answers by
  // leaving out all changes. The next start heals the gap.
  void check_still_there(const ObjectFacts& objects) const;

  // Publishes exactly these tables and their fit heirs, with all their changes, and sets their attachments to
  // something that changes whenever the log may have left out a change to them. Returns the ids of the
  // relations that hold their rows, as far as the log reports those.
  std::set<std::uint32_t> publish(const std::vector<Table*>& tables, const ObjectFacts& objects);

  void drop();

 private:
  // These return whether they have changed anything.
  bool restore_settings(const PublicationFacts& facts);
  bool publish_generated_columns(const PublicationFacts& facts,
                                 const std::map<std::uint32_t, std::vector<Part>>& parts,
                                 const HeirParts& heirs);
  bool change_members(const Members& members, const std::vector<Table*>& tables, const HeirParts& heirs);

  void drop_members(const std::map<std::uint32_t, std::string>& unwanted);
  std::optional<Error> alter(const std::string& statements);
  std::vector<std::optional<Error>> alter_each(std::string_view verb, const std::vector<std::string>& tables);

  const Context& context_;
  db::postgres::Connection& connection_;
  std::string name_;
  std::string comment_;
  std::string claimed_id_;
};

}  // namespace tailrace::capture::wal
