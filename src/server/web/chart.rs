//! Line charts as SVG, each with its numbers in a table.

use askama::Template;
use askama::filters::HtmlSafe;

use super::frame::Frame;

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart<'a> {
    pub f: &'a Frame,
    pub title: &'a str,
    pub x: Axis<'a>,
    pub y: Axis<'a>,
    /// The name of each line.
    pub series: Vec<String>,
    /// From left to right.
    pub points: Vec<Point>,
    pub shape: Shape,
    /// How many cases each point stands for, if it stands for several.
    pub counts: Vec<i64>,
}

impl HtmlSafe for Chart<'_> {}

pub struct Axis<'a> {
    pub name: &'a str,
    pub from: f64,
    pub to: f64,
    /// How many equal parts its ticks mark.
    pub parts: u32,
    pub format: fn(f64) -> String,
}

pub struct Point {
    pub x: f64,
    /// One for each series.
    pub ys: Vec<f64>,
}

#[derive(PartialEq)]
pub enum Shape {
    Lines,
    /// A value holds until the next.
    Steps,
    /// The last series is the diagonal, and is drawn whole.
    AgainstDiagonal,
}

/// Only what is certain is shown as 0% or 100%.
pub fn percent(share: f64) -> String {
    match (share * 1e9).round() / 1e7 {
        near if near > 99.9 && near < 100.0 => ">99.9%".to_owned(),
        near if near > 0.0 && near < 0.1 => "<0.1%".to_owned(),
        near if near > 99.0 && near < 100.0 || near > 0.0 && near < 1.0 => format!("{near:.1}%"),
        other => format!("{other:.0}%"),
    }
}

impl<'a> Axis<'a> {
    pub fn of_shares(name: &'a str) -> Self {
        Self { name, from: 0.0, to: 1.0, parts: 4, format: percent }
    }

    /// From 0 to a little over `most`, so that each tick is a whole number.
    pub fn of_counts(name: &'a str, most: usize) -> Self {
        let to = most.max(1).next_multiple_of(4) as f64;
        Self { name, from: 0.0, to, parts: 4, format: |count| count.to_string() }
    }

    /// In percent of the axis.
    fn place(&self, value: f64) -> f64 {
        ((value - self.from) / (self.to - self.from).max(f64::EPSILON) * 1000.0).round() / 10.0
    }

    fn text(&self, value: impl std::borrow::Borrow<f64>) -> String {
        (self.format)(*value.borrow())
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let value =
            |tick| self.from + (self.to - self.from) * f64::from(tick) / f64::from(self.parts);
        (0..=self.parts).map(value).map(|value| (self.place(value), self.text(value))).collect()
    }
}

impl Chart<'_> {
    /// Each count, with its place from the left and from the top.
    fn labels(&self) -> Vec<(f64, f64, i64)> {
        let place = |(point, count): (&Point, &i64)| {
            (self.x.place(point.x), 100.0 - self.y.place(point.ys[0]), *count)
        };
        self.points.iter().zip(&self.counts).map(place).collect()
    }

    /// In a box of 100 by 100, with y upward.
    fn path(&self, series: usize) -> String {
        if self.shape == Shape::AgainstDiagonal && series + 1 == self.series.len() {
            return "M0 0L100 -100".to_owned();
        }
        let mut path = String::new();
        for point in &self.points {
            let (x, y) = (self.x.place(point.x), -self.y.place(point.ys[series]));
            path += &match self.shape {
                _ if path.is_empty() => format!("M{x} {y}h0"),
                Shape::Lines | Shape::AgainstDiagonal => format!("L{x} {y}"),
                Shape::Steps => format!("H{x}V{y}"),
            };
        }
        if self.shape == Shape::Steps { path + "H100" } else { path }
    }
}
