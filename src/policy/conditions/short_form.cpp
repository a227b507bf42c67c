#include "policy/conditions/short_form.hpp"

#include <set>
#include <utility>

#include "base/text/text.hpp"
#include "policy/conditions/later.hpp"
#include "policy/conditions/named_places.hpp"
#include "policy/conditions/operands.hpp"
#include "policy/conditions/places.hpp"
#include "policy/conditions/schema_form.hpp"

namespace cofferdam::policy {
namespace {

using Type = Json::Type;

/// A `..` segment, however a file system or a web server may take its dots and separators.
constexpr std::string_view parent_dots = R"((\.|%2e){2})";
constexpr std::string_view segment_start = R"([/\\]|%2f|%5c)";
constexpr std::string_view segment_end = R"([/\\;?#\0]|%2f|%5c)";
constexpr int max_written_climbs = 8;
/// A slash with the empty and `.` segments that change nothing.
constexpr const char* loose_slash = R"(/(\.?/)*)";

class ShortFormReader {
 public:
  ShortFormReader(Doubt doubt, PatternCompiler& patterns, bool takes_later = false)
      : doubtful_(doubt == Doubt::matches), takes_later_(takes_later), patterns_(patterns) {}

  Result<ConditionPtr> read_members(const Json& table, bool others) {
    std::vector<ConditionPtr> parts;
    std::vector<Json> names;
    for (const auto& [name, written] : table.members()) {
      names.emplace_back(name);
      const Result<Described> member = read(written);
      if (!member) return Failure(member.error().within("`" + printable(name, 80) + "`"));
      if (!member->takes_absence) parts.push_back(should::have_required(name));
      parts.push_back(should::have_member(name, member->value));
    }
    if (!others && !doubtful_) {
      parts.push_back(should::have_every_member(should::fail(should::be_one_of(names)), should::never()));
    }
    return should::all(std::move(parts));
  }

 private:
  struct Described {
    ConditionPtr value;
    bool takes_absence;
  };

  /// A value of another type fails an allow, and matches a forbid.
  [[nodiscard]] ConditionPtr typed(ConditionPtr type, ConditionPtr test) const {
    if (doubtful_) return should::any({std::move(test), should::fail(std::move(type))});
    return should::all({std::move(type), std::move(test)});
  }
  [[nodiscard]] ConditionPtr typed(Type type, ConditionPtr test) const {
    return typed(should::have_type(type), std::move(test));
  }

  Result<Described> read(const Json& written) {
    if (!written.is_object()) return Described{TRY(literals({written})), doubtful_};
    if (written.members().empty())
      return bad_value(written, "the condition is empty; write `any = true` for any value");
    std::vector<ConditionPtr> parts;
    bool takes_absence = doubtful_ && !written["any"].is_true();
    for (const auto& [key, operand] : written.members()) {
      if (key == "optional" && !operand.is_bool()) {
        parts.push_back(TRY(read(operand)).value);
        takes_absence = true;
      } else if (key == "optional" || key == "other_fields") {
        TRY(expect_type(operand, Type::boolean, key, "true or false"));
        if (key == "other_fields" && !written.find("fields"))
          return bad_value(operand, "`other_fields` needs `fields`");
        takes_absence = takes_absence || (key == "optional" && operand.is_true());
      } else if (key == "any" || key == "absent") {
        if (!operand.is_true()) return bad_value(operand, "`{}` can only be true", key);
        if (key == "absent") parts.push_back(should::never());
        takes_absence = takes_absence || key == "absent";
      } else {
        parts.push_back(TRY(read_operator(written, key, operand)));
      }
    }
    return Described{should::all(std::move(parts)), takes_absence};
  }

  Result<ConditionPtr> read_operator(const Json& table, const std::string& key, const Json& operand) {
    if (key == "one_of" || key == "any_of") {
      TRY(expect_type(operand, Type::array, key, "a list"));
      return key == "one_of" ? literals(operand.items()) : alternatives(operand.items());
    }
    if (key == "min" || key == "max") {
      TRY(check_number(operand, key));
      return typed(Type::number, key == "min" ? should::be_at_least(operand) : should::be_at_most(operand));
    }
    if (key == "glob" || key == "regex" || key == "under") {
      TRY(expect_type(operand, Type::string, key, "a string"));
      if (key == "regex") return typed(Type::string, TRY(regex(operand)));
      return typed(Type::string, TRY(key == "glob" ? glob(operand) : under(operand)));
    }
    if (key == "url" || key == "beneath") {
      const Doubt doubt = doubtful_ ? Doubt::matches : Doubt::fails;
      return typed(Type::string, TRY((key == "url" ? read_url : read_beneath)(operand, doubt, patterns_)));
    }
    if (key == "min_items" || key == "max_items") return item_count(key, operand);
    if (key == "later") return later(operand);
    if (key == "places") return read_places(operand, patterns_);
    if (key == "each") {
      const ConditionPtr item = TRY(read(operand)).value;
      return typed(Type::array, doubtful_ ? should::have_some_item(item) : should::have_every_item(item));
    }
    if (key == "fields") {
      TRY(expect_type(operand, Type::object, key, "a table of conditions"));
      return typed(Type::object, TRY(read_members(operand, table["other_fields"].is_true())));
    }
    if (key == "not") {
      // What is excluded must be read the other way, for the whole to stay on the safe side.
      ShortFormReader opposite(doubtful_ ? Doubt::fails : Doubt::matches, patterns_);
      return should::fail(TRY(opposite.read(operand)).value);
    }
    if (key == "from") return origin(operand);
    if (key == "schema") return read_schema(operand, patterns_);
    const std::string hint = did_you_mean(
        key, {"one_of", "glob",    "regex",        "min",       "max",   "each",   "any",  "optional",
              "under",  "fields",  "other_fields", "any_of",    "not",   "absent", "from", "schema",
              "url",    "beneath", "min_items",    "max_items", "later", "places"});
    return bad_value(operand, "unknown condition `{}`{}", printable(key, 80),
                     hint.empty() ? "; an object goes in `fields` or `one_of`" : hint);
  }

  [[nodiscard]] Result<ConditionPtr> item_count(const std::string& key, const Json& operand) const {
    const std::int64_t count = operand.to_int().value_or(-1);
    if (count < 0) return bad_value(operand, "`{}` must be a whole number, from 0 up", key);
    const auto test = key == "min_items" ? should::have_min_size : should::have_max_size;
    return typed(Type::array, test(Type::array, static_cast<std::uint64_t>(count)));
  }

  Result<ConditionPtr> later(const Json& written) {
    // Anywhere else, filling it in could take a grant away or lift a restriction.
    if (!takes_later_) return bad_value(written, "`later` goes only in an `allow`, and not under `not`");
    const Later awaited = TRY(Later::read(written));
    if (!awaited.args.is_null()) {
      TRY(expect_type(awaited.args, Type::object, "args", "a table of conditions"));
      TRY(ShortFormReader(Doubt::fails, patterns_).read_members(awaited.args, true));
    }
    if (!awaited.values.empty()) return should::be_one_of(awaited.values);
    // As `never`, but a denial says what is waited for.
    return should::all({should::have_type(Type::string),
                        should::match(TRY(patterns_.compile(R"([^\s\S])", Extent::whole)),
                                      fmt::format("first be found in a result of `{}`", awaited.tool))});
  }

  Result<ConditionPtr> literals(const std::vector<Json>& values) {
    std::set<Type> types;
    for (const Json& value : values) {
      TRY(check_literal(value));
      types.insert(value.type());
    }
    if (!doubtful_ || values.empty()) return should::be_one_of(values);
    std::vector<ConditionPtr> expected;
    expected.reserve(types.size());
    for (const Type type : types) expected.push_back(should::have_type(type));
    return typed(should::any(std::move(expected)), should::be_one_of(values));
  }

  Result<ConditionPtr> alternatives(const std::vector<Json>& options) {
    std::vector<ConditionPtr> parts;
    parts.reserve(options.size());
    for (const Json& option : options) parts.push_back(TRY(read(option)).value);
    return should::any(std::move(parts));
  }

  Result<ConditionPtr> whole_match(const Json& written, const std::string& expression,
                                   std::string_view verb) {
    return should::match(TRY(compile_written(patterns_, written, expression, Extent::whole)),
                         fmt::format("{} `{}`", verb, written.text()));
  }

  Result<ConditionPtr> regex(const Json& written) {
    ConditionPtr as_written = TRY(whole_match(written, written.text(), "match the regex"));
    if (!doubtful_) return as_written;
    // A newline must not carry a value past `.*evil.*`.
    return whole_match(written, "(?s)" + written.text(), "match the regex");
  }

  /// Matches a path with more `..` segments than `written` has.
  Result<ConditionPtr> climbs_past(const Json& written) {
    std::string segments = fmt::format("(?is)(^|{}){}", segment_start, parent_dots);
    for (int count = 0; count <= max_written_climbs; ++count) {
      const PatternPtr climbs =
          TRY(patterns_.compile(fmt::format("{}($|{})", segments, segment_end), Extent::anywhere));
      if (!climbs->matches(written.text()))
        return should::match(climbs, count == 0 ? "have a `..` segment" : "have a further `..` segment");
      segments += fmt::format("(({}).*)?({}){}", segment_end, segment_start, parent_dots);
    }
    return bad_value(written, "the path has more than {} `..` segments; write it from the root",
                     max_written_climbs);
  }

  /// A path that climbs further than the rule does may end up anywhere.
  Result<ConditionPtr> guard_path(const Json& written, ConditionPtr test) {
    const ConditionPtr climb = TRY(climbs_past(written));
    return doubtful_ ? should::any({std::move(test), climb})
                     : should::all({std::move(test), should::fail(climb)});
  }

  Result<ConditionPtr> glob(const Json& written) {
    const std::string expression = Glob::parse(written.text()).to_regex(doubtful_ ? loose_slash : "/");
    const ConditionPtr test = TRY(whole_match(written, expression, "match"));
    return written.text().contains('/') ? guard_path(written, test) : test;
  }

  Result<ConditionPtr> under(const Json& written) {
    std::string folder = written.text();
    if (folder.empty()) return bad_value(written, "`under` needs a folder");
    while (folder.ends_with('/')) folder.pop_back();
    const std::string expression = Glob{{folder}}.to_regex(doubtful_ ? loose_slash : "/") + "(/.*)?";
    return guard_path(written, TRY(whole_match(written, expression, "lie under")));
  }

  Result<ConditionPtr> origin(const Json& written) {
    const std::string& name = written.text();
    if (name != "task" && name != "trusted" && name != "untrusted") {
      return bad_value(written, "`from` must be \"task\", \"trusted\" or \"untrusted\"");
    }
    const ConditionPtr has_source =
        should::any({should::have_type(Type::string), should::have_type(Type::number)});
    const ConditionPtr sourced = should::come_from(name == "task" ? Source::task : Source::trusted_result);
    const ConditionPtr test = name == "untrusted" ? should::fail(sourced) : sourced;
    const ConditionPtr one = typed(has_source, test);
    // A list is judged by its items, as with `each`. Both tests pass whatever the other is about.
    const ConditionPtr is_list = should::have_type(Type::array);
    const ConditionPtr items = doubtful_ ? should::have_some_item(one) : should::have_every_item(one);
    return should::all({items, should::any({one, is_list})});
  }

  bool doubtful_;
  bool takes_later_;
  PatternCompiler& patterns_;
};

}  // namespace

Result<ConditionPtr> read_args(const Json& args, Doubt doubt, bool others, PatternCompiler& patterns) {
  TRY(expect_type(args, Type::object, "args", "a table of conditions"));
  return ShortFormReader(doubt, patterns, doubt == Doubt::fails).read_members(args, others);
}

}  // namespace cofferdam::policy
