#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

// What is wrong with a file, in a form that an editor can show beside the text.
namespace tailrace::config {

// In a file, from 1.
struct Spot {
  std::size_t line = 0;
  std::size_t column = 0;
};

struct Span {
  std::string file;
  Spot begin;
  Spot end;  // Past the last character.
};

// Where a value stands.
struct Origin {
  std::string path;  // Such as sinks.warehouse.url or steps[2].key. That of the top level is empty.
  Span span;
};

struct Problem {
  std::string path;  // As in Origin. If the place is not known, this and the span are empty.
  Span span;
  std::string message;
  std::string hint;
};

// An Error whose text tells of problems in a file, and which also has them one by one.
class FileError : public Error {
 public:
  FileError(const Error& text, std::vector<Problem> problems);
  // `cause` has no place yet. `place` goes in front of its text.
  FileError(const Error& cause, std::string_view place, const Origin& origin);

  [[nodiscard]] const std::vector<Problem>& problems() const { return *problems_; }

 private:
  std::shared_ptr<const std::vector<Problem>> problems_;  // Copying an exception must not throw.
};

}  // namespace tailrace::config
