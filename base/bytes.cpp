#include "base/bytes.h"

#include "base/error.h"

namespace tailrace {

void ByteReader::fail() {
  throw Error(Fault::kOperatorAction, "a record is damaged, or in a format that this version does not know",
              "nothing was skipped; check the disk, and that no newer Tailrace wrote the state folder");
}

}  // namespace tailrace
