#include "ledger/runs/index_tables.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::ledger {
namespace {

/// Raise it when the tables change, or what a verdict rests on.
constexpr std::int64_t index_format = 1;
constexpr char32_t first_private_character = 0xF0000;

Status create_index_tables(Database& index) {
  for (const char* table : {"runs", "denials"}) {
    TRY(index.run(fmt::format(
        "CREATE VIRTUAL TABLE {}_text USING fts5(words, content='', columnsize=0, tokenize='trigram')",
        table)));
  }
  for (const char* sql : {
           "CREATE TABLE runs (key INTEGER PRIMARY KEY, run TEXT UNIQUE, verdict TEXT, words TEXT, item "
           "TEXT)",
           "CREATE TABLE denials (key INTEGER PRIMARY KEY, run TEXT, likeness TEXT, words TEXT, item TEXT,"
           " UNIQUE (run, likeness))",
           "CREATE TABLE tallies (campaign TEXT, verdict TEXT, runs INTEGER, first INTEGER, latest INTEGER,"
           " PRIMARY KEY (campaign, verdict)) WITHOUT ROWID",
           "CREATE TABLE progress (seq INTEGER, hash TEXT, fault TEXT)",
           "INSERT INTO progress VALUES (0, '', '')",
       }) {
    TRY(index.run(sql));
  }
  return index.run(fmt::format("PRAGMA user_version = {}", index_format));
}

Result<Database> open_or_create_index(const std::string& path) {
  if (!exists(path)) TRY(open_file(path, O_WRONLY | O_CREAT));
  Database index = TRY(Database::open(path));
  const std::int64_t format = TRY(index.integer("PRAGMA user_version"));
  if (format != 0 && format != index_format) return damaged(path, "has another format");
  TRY(index.run("PRAGMA synchronous = NORMAL"));
  if (format == 0) {
    TRY(index.run("PRAGMA journal_mode = WAL"));
    TRY(index.transaction("BEGIN IMMEDIATE", [&] { return create_index_tables(index); }));
  }
  TRY(index.check_length());
  return index;
}

}  // namespace

Result<Database> open_index_tables(const Ledger& ledger) {
  const std::string path = ledger.path() + "-index";
  const Fd turn = TRY(lock_file(path + ".lock"));
  if (auto index = open_or_create_index(path); index || index.error().code != EBADMSG) return index;
  for (const char* ending : {"", "-wal", "-shm"}) TRY(remove_tree(path + ending));
  return open_or_create_index(path);
}

Status clear_index_tables(Database& index) {
  for (const char* sql : {"DELETE FROM runs", "DELETE FROM denials", "DELETE FROM tallies",
                          "INSERT INTO runs_text (runs_text) VALUES ('delete-all')",
                          "INSERT INTO denials_text (denials_text) VALUES ('delete-all')",
                          "UPDATE progress SET seq = 0, hash = '', fault = ''"}) {
    TRY(index.run(sql));
  }
  return {};
}

std::int64_t index_key_at(Time time) {
  constexpr int bits_within_a_moment = 12;
  constexpr std::int64_t latest = std::int64_t{1} << 50;
  return std::clamp<std::int64_t>(to_millis(time), 0, latest) << bits_within_a_moment;
}

std::string facet_mark(std::string_view facet, std::string_view value) {
  const std::string digest = sha256(fmt::format("{}\n{}", facet, value));
  std::string mark;
  for (std::size_t at = 0; at < 6; at += 2) {
    const auto number = static_cast<char32_t>(static_cast<unsigned char>(digest[at]) << 8 |
                                              static_cast<unsigned char>(digest[at + 1]));
    append_utf8(mark, first_private_character + number % 0xFFFE);
  }
  return mark;
}

std::string indexed_words(std::string_view text) {
  std::string words;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = next_utf8(text, at).value_or(' ');
    append_utf8(words, character < ' ' || character >= first_private_character ? ' ' : character);
  }
  return lower(words);
}

std::string facet_within(std::string_view facet, const std::optional<std::string>& owner,
                         const std::optional<std::string>& campaign) {
  return fmt::format("{}{}{}", facet, owner ? "\nof " + *owner : "", campaign ? "\nin " + *campaign : "");
}

}  // namespace cofferdam::ledger
