//! The table of results.

use crate::chart::Panel;

/// Each contender's figure, with stoker's first.
pub type Figures = Vec<(&'static str, f64)>;

#[derive(Clone, Copy)]
pub enum Target {
    /// The line is there for information.
    None,
    AtMost(f64),
    /// At most this many times the named figure.
    Times(f64, &'static str),
}

struct Line {
    cells: [String; 5],
    met: Option<bool>,
}

#[derive(Default)]
pub struct Report {
    lines: Vec<Line>,
    pub panels: Vec<Panel>,
}

impl Report {
    /// The ratio is to the figure that the target names, or else to the first after stoker's.
    pub fn add(&mut self, measure: &str, unit: &str, target: Target, figures: &Figures) {
        let (own, others) = (figures[0].1, &figures[1..]);
        let base = match target {
            Target::Times(_, name) => others.iter().find(|(other, _)| *other == name),
            Target::None | Target::AtMost(_) => others.first(),
        };
        let ratio = base.filter(|(_, base)| *base > 0.0).map(|(name, base)| (own / base, name));
        let (wanted, met) = match target {
            Target::None => (String::new(), None),
            Target::AtMost(limit) => (format!("≤ {}", amount(limit, unit)), Some(own <= limit)),
            Target::Times(limit, _) => {
                (format!("≤ {limit}x"), Some(ratio.is_some_and(|(ratio, _)| ratio <= limit)))
            }
        };
        let others: Vec<String> =
            others.iter().map(|(name, value)| format!("{name} {}", amount(*value, ""))).collect();
        let ratio = ratio.map_or(String::new(), |(ratio, name)| format!("{ratio:.2}x {name}"));
        let cells = [measure.into(), amount(own, unit), others.join("; "), ratio, wanted];
        self.lines.push(Line { cells, met });
    }

    /// Like `add`, and also in the chart.
    pub fn feature(&mut self, measure: &str, unit: &str, target: Target, figures: &Figures) {
        self.add(measure, unit, target, figures);
        self.panels.push(Panel { title: measure.into(), unit: unit.into(), bars: figures.clone() });
    }

    pub fn all_met(&self) -> bool {
        self.lines.iter().all(|line| line.met != Some(false))
    }

    /// In Markdown.
    pub fn table(&self) -> String {
        let mut rows =
            vec![["Measure", "stoker", "Beside", "Ratio", "Target", "Result"], ["---"; 6]];
        for Line { cells: [measure, own, others, ratio, target], met } in &self.lines {
            let result = met.map_or("", |met| if met { "met" } else { "missed" });
            rows.push([measure, own, others, ratio, target, result]);
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let mut text = String::new();
        for row in &rows {
            for (column, cell) in row.iter().enumerate() {
                text += &format!("| {cell:0$} ", width(column).unwrap_or(0));
            }
            text += "|\n";
        }
        text
    }
}

/// Three significant digits or the whole number, with commas.
pub fn amount(value: f64, unit: &str) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    let mut text = format!("{value:.decimals$}");
    if value >= 1000.0 {
        for at in (1..text.len()).rev().skip(2).step_by(3) {
            text.insert(at, ',');
        }
    }
    format!("{text} {unit}").trim_end().into()
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// Takes `rounds` samples of each of N things. They take turns, and each round begins with another,
/// so that a change in the machine's load falls on all alike.
pub fn interleave<T, const N: usize>(
    rounds: usize,
    mut sample: impl FnMut(usize) -> T,
) -> [Vec<T>; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds {
        for index in (0..N).map(|turn| (round + turn) % N) {
            samples[index].push(sample(index));
        }
    }
    samples
}
