// Tells a result that this user recorded from one that was copied here or is someone else's.
//
// A result names source files, and reading it quotes them. So one that was sent by someone else
// could name any private file of the reader's. Its owner proves nothing, since whoever unpacks an
// archive owns the files. But no copy can be given the inode number and the change time of an empty
// folder that the run made, and the manifest has both.
#pragma once

#include <filesystem>
#include <string>

namespace gpuwhy::model {

inline constexpr const char* kOriginName = "origin";

// Makes that folder if it is not there, and gives the text for the manifest.
std::string mark_origin(const std::filesystem::path& result);
bool is_at_origin(const std::filesystem::path& result, const std::string& origin);

}  // namespace gpuwhy::model
