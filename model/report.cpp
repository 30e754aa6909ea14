#include "model/report.h"

#include <bit>
#include <cmath>

namespace tailrace {

std::string RuleViolation::encode() const {
  std::string out;
  put_string(out, reason);
  for (const std::string& rule : rules) put_string(out, rule);
  return out;
}

RuleViolation RuleViolation::decode(std::string_view bytes) {
  ByteReader in(bytes);
  RuleViolation violation{.reason = std::string(in.string())};
  while (!in.done()) violation.rules.emplace_back(in.string());
  return violation;
}

void ReportBatch::start(ReportKind kind, SchemaId schema) {
  put_byte(bytes_, static_cast<unsigned>(kind));
  put_varint(bytes_, schema);
  ++count_;
  if (Report{.kind = kind}.is_table_wide()) joinable_ = false;
}

void ReportBatch::origin(const Origin& origin) {
  start(ReportKind::kOrigin, 0);
  origin.encode(bytes_);
  if (origin.scan) joinable_ = false;
}

void ReportBatch::row(SchemaId schema, std::string_view key, std::string_view row, std::string_view old_key,
                      ReportKind kind) {
  start(kind, schema);
  put_string(bytes_, key);
  put_string(bytes_, row);
  put_string(bytes_, old_key);
}

void ReportBatch::gone(SchemaId schema, std::string_view key) {
  start(ReportKind::kGone, schema);
  put_string(bytes_, key);
}

void ReportBatch::truncate(SchemaId schema) { start(ReportKind::kTruncate, schema); }

void ReportBatch::reset(SchemaId schema) { start(ReportKind::kReset, schema); }

void ReportBatch::scan_begin(SchemaId schema) { start(ReportKind::kScanBegin, schema); }

// The sign of the share says whether the limit has its floor.
void ReportBatch::scan_end(SchemaId schema, DeleteLimit max_deletes) {
  start(ReportKind::kScanEnd, schema);
  put_fixed(bytes_,
            std::bit_cast<std::uint32_t>(max_deletes.has_floor ? max_deletes.share : -max_deletes.share));
}

void ReportBatch::set_metadata(std::string_view name, std::string_view value) {
  start(ReportKind::kMetadata, 0);
  put_string(bytes_, name);
  put_string(bytes_, value);
}

void ReportBatch::add(const Report& report) {
  if (report.kind == ReportKind::kMetadata) {
    set_metadata(report.key, report.row);
  } else if (report.kind == ReportKind::kGone) {
    gone(report.schema, report.key);
  } else if (report.kind == ReportKind::kScanEnd) {
    scan_end(report.schema, report.max_deletes);
  } else if (report.is_table_wide()) {
    start(report.kind, report.schema);
  } else {
    row(report.schema, report.key, report.row, report.old_key, report.kind);
  }
}

void ReportBatch::append(const ReportBatch& next) {
  bytes_ += next.bytes_;
  count_ += next.count_;
  open_ = next.open_;
  joinable_ = joinable_ && next.joinable_;
}

Reports Reports::decode(std::string_view bytes) {
  constexpr std::size_t kUsualReportBytes = 64;
  Reports reports;
  reports.items.reserve(bytes.size() / kUsualReportBytes);
  reports.origins.emplace_back();  // Notes need no origin before them.
  for (ByteReader in(bytes); !in.done();) {
    Report report{.kind = static_cast<ReportKind>(in.byte()),
                  .schema = in.varint<SchemaId>(),
                  .origin = static_cast<std::uint32_t>(reports.origins.size() - 1)};
    switch (report.kind) {
      case ReportKind::kOrigin:
        reports.origins.push_back(Origin::decode(in));
        continue;
      case ReportKind::kRow:
      case ReportKind::kPartialRow:
      case ReportKind::kVagueRow:
      case ReportKind::kWarnedRow:
      case ReportKind::kHeldRow:
        report.key = in.string();
        report.row = in.string();
        report.old_key = in.string();
        break;
      case ReportKind::kGone:
        report.key = in.string();
        break;
      case ReportKind::kScanEnd: {
        const auto share = std::bit_cast<float>(in.fixed<std::uint32_t>());
        report.max_deletes = {.share = std::abs(share), .has_floor = !std::signbit(share)};
        break;
      }
      case ReportKind::kMetadata:
        report.key = in.string();
        report.row = in.string();
        break;
      case ReportKind::kTruncate:
      case ReportKind::kReset:
      case ReportKind::kScanBegin:
        break;
      default:
        ByteReader::fail();
    }
    reports.items.push_back(report);
  }
  return reports;
}

}  // namespace tailrace
