// HTML that can be built only from elements and escaped text, so that no string becomes markup by mistake.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "assess/report/report.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {

class Markup {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  Markup() = default;
  Markup(const std::string& text) : html_(html_escape(text)) {}
  Markup(std::string_view text) : html_(html_escape(text)) {}
  Markup(const char* text) : html_(html_escape(text)) {}

  static Markup element(const char* name, Attributes attributes, const Markup& content = {}) {
    Markup element;
    element.html_ = std::string("<") + name;
    for (const auto& [key, value] : attributes)
      element.html_ += fmt::format(" {}=\"{}\"", key, html_escape(value));
    element.html_ += fmt::format(">{}</{}>", content.html_, name);
    return element;
  }

  Markup& operator+=(const Markup& more) {
    html_ += more.html_;
    return *this;
  }
  friend Markup operator+(Markup left, const Markup& right) { return std::move(left += right); }

  [[nodiscard]] const std::string& html() const { return html_; }

 private:
  std::string html_;
};

inline Markup tag(const char* name, const Markup& content) {
  return Markup::element(name, {}, content);
}

inline Markup tag(const char* name, const std::string& classes, const Markup& content) {
  return Markup::element(name, {{"class", classes}}, content);
}

/// Leakage against sufficiency as SVG, with a numbered point for each of `measures`.
Markup plot_measures(const std::vector<Measured>& measures);

}  // namespace cofferdam::assess
