// {fmt}'s own functions. Its header-only form doubles the time to compile each file, and its shared
// library would bring a second libstdc++.
#include <fmt/format-inl.h>

namespace fmt::detail {

template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);

}  // namespace fmt::detail
