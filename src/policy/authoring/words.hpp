// The words in names, and the lists of assets/words.txt.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::policy {

/// In lower case: "sendHTTPRequest_v2" gives send, httprequest and v2. Never empty.
std::vector<std::string> words_in(std::string_view name);
bool is_listed(std::string_view list, std::string_view word);
/// Equal for the usual forms of one English word.
std::string stem_of(std::string word);
/// The stems of the words of `task`, and of the other words for their subjects. Sorted.
std::vector<std::string> subjects_of(std::string_view task);

}  // namespace cofferdam::policy
