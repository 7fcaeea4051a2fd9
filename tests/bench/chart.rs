//! The chart: a small bar chart for each measure, in one SVG.

use crate::report::{Figures, amount};

const COLUMNS: usize = 2;
const PANEL: (usize, usize) = (440, 140);
const LABEL_WIDTH: usize = 66;
const LONGEST_BAR: f64 = 260.0;
const BAR_PITCH: usize = 24;
const MARGIN: usize = 20;

pub struct Panel {
    pub title: String,
    pub unit: String,
    pub bars: Figures,
}

pub fn draw(panels: &[Panel]) -> String {
    let (width, height) =
        (MARGIN + COLUMNS * PANEL.0, 2 * MARGIN + panels.len().div_ceil(COLUMNS) * PANEL.1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='13' fill='#222'>\n\
         <rect width='{width}' height='{height}' fill='#fff'/>\n\
         <text x='{MARGIN}' y='{}' fill='#666'>Shorter is better. Each scale starts at zero.</text>\n",
        height - MARGIN
    );
    for (index, panel) in panels.iter().enumerate() {
        let (x, y) = (MARGIN + index % COLUMNS * PANEL.0, MARGIN + index / COLUMNS * PANEL.1);
        svg += &format!("<g transform='translate({x} {y})'>\n{}</g>\n", panel.draw());
    }
    svg + "</svg>\n"
}

impl Panel {
    fn draw(&self) -> String {
        let largest = self.bars.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max);
        let mut svg = format!("<text y='12' font-weight='bold'>{}</text>\n", self.title);
        for (index, (name, value)) in self.bars.iter().enumerate() {
            let (top, length) = ((index + 1) * BAR_PITCH, value / largest * LONGEST_BAR);
            let colour = if index == 0 { "#d9541e" } else { "#a9b1ba" };
            let (baseline, end) = (top + 14, LABEL_WIDTH as f64 + length + 6.0);
            svg += &format!(
                "<text y='{baseline}'>{name}</text>\
                 <rect x='{LABEL_WIDTH}' y='{top}' width='{length:.1}' height='18' fill='{colour}'/>\
                 <text x='{end:.1}' y='{baseline}'>{}</text>\n",
                amount(*value, &self.unit)
            );
        }
        svg
    }
}
