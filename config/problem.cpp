#include "config/problem.h"

#include <utility>

namespace tailrace::config {

FileError::FileError(const Error& text, std::vector<Problem> problems)
    : Error(text), problems_(std::make_shared<std::vector<Problem>>(std::move(problems))) {}

FileError::FileError(const Error& cause, std::string_view place, const Origin& origin)
    : FileError(cause.within(place),
                {{.path = origin.path, .span = origin.span, .message = cause.what(), .hint = cause.hint()}}) {
}

}  // namespace tailrace::config
