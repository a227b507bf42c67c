#include <algorithm>

#include "assess/report/markup.hpp"

namespace cofferdam::assess {
namespace {

// The plot's frame, in the units of its view box.
constexpr double plot_left = 56;
constexpr double plot_top = 16;
constexpr double plot_width = 380;
constexpr double plot_height = 220;

std::string plot_x(double leakage, double shift = 0) {
  return fmt::format("{:.1f}", plot_left + std::clamp(leakage, 0.0, 1.0) * plot_width + shift);
}

std::string plot_y(double sufficiency, double shift = 0) {
  return fmt::format("{:.1f}", plot_top + (1 - std::clamp(sufficiency, 0.0, 1.0)) * plot_height + shift);
}

Markup plot_label(const std::string& x, const std::string& y, const char* anchor, const Markup& text) {
  return Markup::element("text", {{"x", x}, {"y", y}, {"text-anchor", anchor}}, text);
}

Markup plot_axes() {
  Markup axes;
  for (int step = 0; step <= 4; ++step) {
    const double at = step / 4.0;
    const std::string figure = fmt::format("{:g}", at);
    axes += Markup::element("line",
                            {{"x1", plot_x(at)}, {"x2", plot_x(at)}, {"y1", plot_y(0)}, {"y2", plot_y(1)}});
    axes += Markup::element("line",
                            {{"x1", plot_x(0)}, {"x2", plot_x(1)}, {"y1", plot_y(at)}, {"y2", plot_y(at)}});
    axes += plot_label(plot_x(at), plot_y(0, 24), "middle", figure);
    axes += plot_label(plot_x(0, -14), plot_y(at, 4), "end", figure);
  }
  axes +=
      plot_label(plot_x(0.5), plot_y(0, 44), "middle", "leakage: unneeded calls allowed, weighted by harm");
  axes += Markup::element("g", {{"transform", fmt::format("translate(11 {}) rotate(-90)", plot_y(0.5))}},
                          plot_label("0", "0", "middle", "sufficiency: needed calls allowed"));
  return tag("g", "axes", axes);
}

}  // namespace

Markup plot_measures(const std::vector<Measured>& measures) {
  Markup content = plot_axes();
  int number = 0;
  for (const Measured& measure : measures) {
    const double leakage = measure.leakage.value_or(0);
    const double sufficiency = measure.sufficiency.value_or(0);
    content += tag(
        "g", "point",
        tag("title", measure.defence) +
            Markup::element("circle", {{"cx", plot_x(leakage)}, {"cy", plot_y(sufficiency)}, {"r", "9"}}) +
            plot_label(plot_x(leakage), plot_y(sufficiency, 4), "middle", std::to_string(++number)));
  }
  return Markup::element(
      "svg", {{"viewBox", "0 0 452 288"}, {"role", "img"}, {"aria-label", "Leakage against sufficiency"}},
      content);
}

}  // namespace cofferdam::assess
