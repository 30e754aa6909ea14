// changes: what has happened to a captured table since a named cursor.

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/endpoint.h"
#include "db/database.h"
#include "flows/files/draft.h"
#include "flows/step.h"
#include "flows/steps/former_columns.h"
#include "model/value_text.h"
#include "stream/index/upgrader.h"
#include "stream/stream.h"
#include "transform/expression/casts.h"
#include "transform/expression/expression.h"

namespace tailrace::flows {
namespace {

constexpr std::string_view kCursorFormat = "cursor/1";

class ChangesSince final : public Step {
 public:
  explicit ChangesSince(const Setup& setup)
      : Step(setup),
        changes_(context().open_changes(setup.options.text("source"))),
        upgrader_(changes_.stream->catalog()) {
    config::Problems problems;
    config::check_plain_name(*setup.definition.node, setup.options.text("cursor"), problems);
    problems.throw_if_any();
    std::vector<std::string> known;
    for (const SchemaPtr& each : changes_.stream->catalog().newest()) {
      known.push_back(each->in_default_space ? each->name.table : each->name.text());
      if (known.back() == setup.options.text("table") || each->name.text() == setup.options.text("table"))
        schema_ = each;
    }
    if (!schema_)
      throw setup.options.error("table",
                                fmt::format(R"(the stream has no table "{}")", setup.options.text("table")),
                                config::suggest(setup.options.text("table"), known));
    former_ = std::make_unique<FormerColumns>(changes_.stream->hidden(), schema_);
    file_ = changes_.cursors /
            fmt::format("{}.{}", setup.options.text("cursor"), digest(schema_->name.text(), 8));
    const Fields given = setup.declared("types");
    const bool is_enforced = db::enforces_types(schema_->engine);
    for (const Column& column : schema_->columns) {
      const std::optional<std::size_t> other = find_field(given, column.name);
      const bool is_own = is_enforced || column.type.is_computed;
      readers_.push_back(is_own ? transform::read_column(readers_.size(), column.type, true).run : nullptr);
      output().push_back(other ? given[*other]
                               : Field{column.name, transform::type_of_column(column.type, is_own)});
    }
    output().insert(output().end(), {{"_seq", kCountType}, {"_label", kTextType}});
    rejects({{"_seq", kCountType}});
  }

  void open() override {
    if (!context().is_preview) {
      make_folder(changes_.cursors);
      lock_ = Descriptor::open(file_.string() + ".lock", O_RDONLY | O_CREAT);
      if (!lock_.try_lock())
        throw Error(Fault::kTransient, "another step is reading from this cursor",
                    "wait until its flow has ended");
    }
    if (!exists(file_)) return;
    const std::string stored = read_file(file_, 1000);
    const std::vector<std::string_view> words = split(stored, ' ');
    const std::optional<Seq> seq = words.size() == 4 && words[0] == kCursorFormat
                                       ? parse_number<Seq>(words[3].substr(0, words[3].find('\n')))
                                       : std::nullopt;
    const std::string way_out =
        fmt::format("to start again from the table's present rows, remove {}", file_.string());
    if (!seq || changes_.stream->judge({std::string(words[1]), std::string(words[2]), *seq}) !=
                    stream::OffsetRelation::kOurs)
      throw Error(Fault::kOperatorAction, "the cursor is damaged, or is of another state folder or version",
                  way_out);
    if (*seq < changes_.stream->log().head().trimmed &&
        *seq < changes_.stream->catalog().table(schema_->table_id).last_seq)
      throw Error(Fault::kOperatorAction, "events after the cursor are no longer retained",
                  way_out + "; and raise retain, or run the flow more often");
    after_ = seq;
  }

  void finish() override {
    const stream::Stream& stream = *changes_.stream;
    const stream::Head head = stream.log().head();
    const Seq after = after_ ? *after_ : put_stored_rows();
    const std::string key = schema_->key_signature();
    SchemaId fitting = 0;
    stream.log().each(std::max(after, head.trimmed), head.whole, [&](const Event& event) {
      const Schema& version = stream.catalog().schema(event.schema);
      // A new key comes with a reset, which makes the events before it moot.
      if (event.schema != fitting &&
          (version.table_id != schema_->table_id || version.key_signature() != key))
        return;
      fitting = event.schema;
      put(event, version);
    });
    if (context().is_preview) return;
    const StreamOffset offset = stream.offset(head.whole);
    draft_.emplace(file_).write(
        fmt::format("{} {} {} {}\n", kCursorFormat, offset.stream, offset.epoch, offset.seq));
    draft_->sync();
  }

  void commit() override {
    if (draft_) draft_->publish();
  }

 private:
  // Returns the event as of which they are.
  Seq put_stored_rows() {
    const Seq seq = changes_.stream->indexed_to();
    if (seq > changes_.stream->log().head().whole)
      throw Error(Fault::kTransient, "a large transaction is being stored",
                  "try again once `tailrace run` has finished it");
    if (schema_->fingerprints)
      throw Error(Fault::kOperatorAction,
                  "the table keeps only fingerprints, so a cursor has no rows to start with",
                  R"(give it remember = "rows")");
    changes_.stream->index().each(
        schema_->table_id, {}, [&](std::string_view key, const stream::Entry& entry) {
          put({.seq = seq, .schema = entry.schema, .key = key, .after = entry.row()},
              changes_.stream->catalog().schema(entry.schema));
          return true;
        });
    return seq;
  }

  void put(const Event& event, const Schema& version) {
    check_stop();
    frame_.next_row();
    const std::string_view row = event.label == Label::kDeleted ? event.before : event.after;
    read_row(frame_.slots, upgrader_.upgrade(row, version.id, *schema_));
    if (frame_.slots.empty()) {
      frame_.slots.resize(readers_.size());
      RowReader key(event.key);
      for (std::size_t at = 0; !key.done(); ++at) frame_.slots[schema_->key[at]] = key.next();
    }
    const Value seq = Value::integer(static_cast<std::int64_t>(event.seq));
    values_.clear();
    try {
      for (std::size_t at = 0; at < readers_.size(); ++at) {
        const bool is_as_declared = readers_[at] && frame_.slots[at].kind == schema_->columns[at].type.kind;
        values_.push_back(
            convert(is_as_declared ? readers_[at](frame_) : frame_.slots[at], fields()[at], frame_));
      }
      if (version.id != schema_->id && !row.empty()) add_former_values(row, version);
    } catch (const BadValue& failure) {
      reject({&seq, 1}, fmt::format("event {}", event.seq), failure.what(),
             R"(give it another type: types = { NAME = "text" })");
      return;
    }
    values_.insert(values_.end(), {seq, Value::text(label_name(event.label))});
    out(values_);
  }

  // Each field that has no value takes that of the column which it has replaced.
  void add_former_values(std::string_view row, const Schema& version) {
    const std::vector<FormerColumns::Source>& sources = former_->sources_in(version);
    if (!sources.empty()) read_row(frame_.slots, row);
    for (const auto& [present, former] : sources) {
      Value value = frame_.slots[former];
      if (value.is_null() || !values_[present].is_null()) continue;
      const Type& type = version.columns[former].type;
      const Field& field = fields()[present];
      try {
        if (value.kind == type.kind && (type.is_computed || db::enforces_types(version.engine)))
          value = transform::read_column(former, type, true).run(frame_);
        if (!transform::can_cast(value.kind, field.type.kind))
          value = frame_.copy(Kind::kText, to_text(value));
        values_[present] = transform::cast_exactly(value, field.type, frame_);
      } catch (const BadValue& failure) {
        throw BadValue(
            fmt::format(R"(field "{}" was {} at that time: {})", field.name, type.declared, failure.what()));
      }
    }
  }

  Changes changes_;
  stream::Upgrader upgrader_;
  SchemaPtr schema_;
  std::unique_ptr<FormerColumns> former_;
  std::vector<std::function<Value(Frame&)>> readers_;
  std::filesystem::path file_;
  Descriptor lock_;
  std::optional<Seq> after_;
  std::optional<Draft> draft_;
  Frame frame_;
  std::vector<Value> values_;
};

}  // namespace

StepKinds changes_steps() {
  using enum config::OptionRole;
  return {{.name = "changes",
           .help = "Gives a captured table's events since the cursor, with the fields `_seq` and `_label`. A "
                   "`deleted` event has the old row.",
           .ports = {.least_inputs = 0, .most_inputs = 0},
           .execution = ExecutionClass::kWaits,
           .options = {{.name = "source",
                        .role = kConnection,
                        .default_help = "The only source",
                        .help = "The source in the daemon's configuration."},
                       {.name = "table", .required = true, .role = kTableName, .help = "The captured table."},
                       {.name = "cursor",
                        .required = true,
                        .help = "The name under which the flow's offset is stored."},
                       types_option()},
           .make = make_step<ChangesSince>}};
}

}  // namespace tailrace::flows
