//! The stats as two tables: a row and a bar for each group, and the prompts that keep coming back.

use std::collections::BTreeSet;
use std::time::Duration;

use echo_common::Time;
use echo_common::reports::{Group, RecurringPrompt, Stats, Totals};

use super::facts::tokens_in;
use super::style::{CAUTION, CODE, FAINT, GOOD, NAME, PLAIN, STRONG};
use super::units::{Clock, amount, counted, dollars, duration};
use super::{Line, prose};

const GAP: &str = "  ";
const MAX_BAR_WIDTH: usize = 40;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
/// On a terminal.
const MAX_PROMPTS: usize = 10;

/// What the bars stand for.
type Measure = (&'static str, fn(&Totals) -> f64);

const BY_COST: Measure = ("cost", |it| it.cost_usd.unwrap_or(0.0));
const BY_TOKENS: Measure =
    ("tokens", |it| tokens_in(it.tokens) as f64 + it.tokens.output_tokens as f64);
const BY_WAITING: Measure = ("waiting", |it| it.blocked_ms as f64 + it.unseen_ms as f64);

pub(crate) fn report(stats: &Stats, clock: &Clock, width: Option<usize>) -> Vec<Line> {
    let mut lines = match stats.groups.as_slice() {
        [] => prose::wrap(PLAIN, "No tokens and no waiting are recorded for this period.", width),
        _ => table(stats, width),
    };
    let notes = notes(stats, clock);
    lines.extend((!notes.is_empty()).then(Line::default));
    lines.extend(notes.iter().flat_map(|note| prose::wrap(FAINT, note, width)));
    if !stats.recurring_prompts.is_empty() {
        lines.push(Line::default());
        lines.extend(prompts(&stats.recurring_prompts, width));
    }
    lines.into_iter().map(|line| line.cut(width.unwrap_or(usize::MAX))).collect()
}

fn table(stats: &Stats, width: Option<usize>) -> Vec<Line> {
    let titles = [&*stats.by.to_uppercase(), "TOKENS IN", "OUT", "COST", "BLOCKED", "UNSEEN"];
    let name_room = width.map_or(usize::MAX, |width| width / 4);
    let row =
        |Group { name, totals }: &Group| cells(Line::new(NAME, name).cut_middle(name_room), totals);
    let mut rows = vec![titles.map(|title| Line::new(FAINT, title))];
    rows.extend(stats.groups.iter().map(row));
    rows.extend((stats.groups.len() > 1).then(|| cells(Line::new(STRONG, "total"), &stats.total)));
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let aligned = |[name, figures @ ..]: [Line; 6]| {
        let figures =
            figures.into_iter().zip(&widths[1..]).map(|(it, &width)| it.align_right(width));
        Line::join([name.pad(widths[0])].into_iter().chain(figures), GAP)
    };
    let lines = Vec::from_iter(rows.into_iter().map(aligned));

    let room =
        width.map_or(MAX_BAR_WIDTH, |width| width.saturating_sub(lines[0].width() + GAP.len()));
    let mut measures = [BY_COST, BY_TOKENS].into_iter();
    let (title, measure) =
        measures.find(|(_, size)| size(&stats.total) > 0.0).unwrap_or(BY_WAITING);
    let largest = stats.groups.iter().map(|group| measure(&group.totals)).fold(0.0, f64::max);
    let bars =
        stats.groups.iter().map(|it| bar(measure(&it.totals) / largest, room.min(MAX_BAR_WIDTH)));
    let bars = [Line::new(FAINT, format_args!("by {title}")).cut(room)].into_iter().chain(bars);
    let bars = bars.chain([Line::default()]);
    lines.into_iter().zip(bars).map(|(line, bar)| Line::join([line, bar], GAP)).collect()
}

fn cells(name: Line, totals: &Totals) -> [Line; 6] {
    let cost = match (totals.cost_usd, totals.partial_cost_usd) {
        (Some(cost), _) => Line::plain(dollars(cost, totals.cost_estimated)),
        (None, Some(part)) => {
            Line::plain(dollars(part, totals.cost_estimated)).then(CAUTION, " + unknown")
        }
        (None, None) => Line::new(CAUTION, "unknown"),
    };
    let [input, output] =
        [tokens_in(totals.tokens), totals.tokens.output_tokens].map(amount).map(Line::plain);
    [name, input, output, cost, time(totals.blocked_ms), time(totals.unseen_ms)]
}

fn time(milliseconds: u64) -> Line {
    Line::plain(duration(Duration::from_millis(milliseconds.saturating_add(500))))
}

/// Anything above nothing shows.
fn bar(share: f64, width: usize) -> Line {
    let eighths = (share * width as f64 * 8.0).ceil() as usize;
    Line::new(GOOD, format_args!("{}{}", "█".repeat(eighths / 8), EIGHTHS[eighths % 8]))
}

fn notes(stats: &Stats, clock: &Clock) -> Vec<String> {
    let models = stats.unpriced_models.join(", ");
    let unpriced = match models.as_str() {
        "" => "Some tokens are of no known model, so their cost is unknown.".into(),
        _ => format!("No price is known for {models}. Add `[prices.\"MODEL\"]` to config.toml."),
    };
    let pruned = |at| {
        let at = clock.local(Time::from_unix(at));
        format!("Events up to {} are no longer kept.", at.strftime("%F %H:%M"))
    };
    let notes = [
        stats.total.cost_estimated.then(|| {
            format!(
                "~ is an estimate, from your own prices or the list prices of {}.",
                stats.prices_as_of
            )
        }),
        stats.total.cost_usd.is_none().then_some(unpriced),
        stats.pruned_until.map(pruned),
        (stats.gaps > 0).then(|| {
            format!("The figures may be low: the events have {}.", counted(stats.gaps, "gap"))
        }),
    ];
    notes.into_iter().flatten().collect()
}

fn prompts(prompts: &[RecurringPrompt], width: Option<usize>) -> Vec<Line> {
    let shown = &prompts[..prompts.len().min(width.map_or(usize::MAX, |_| MAX_PROMPTS))];
    let lead = |count: Line, waited: Line| {
        count.align_right(5).append(waited.align_right(8)).then(PLAIN, GAP)
    };
    let faint = |text| Line::new(FAINT, text);
    let mut lines =
        vec![lead(faint("TIMES"), faint("WAITED")).append(faint("PROMPTS THAT KEEP COMING BACK"))];
    let under = lead(Line::default(), Line::default());
    for prompt in shown {
        let lead = lead(Line::plain(prompt.count), time(prompt.waited_ms));
        let what = [Line::plain(&prompt.summary), Line::new(NAME, prompt.projects.join(", "))];
        // A rule is wrapped and never cut, so that it can be copied.
        for (lead, text) in [(&lead, Line::join(what, GAP)), (&under, advice(prompt))] {
            lines.extend(text.wrap_after(lead, width.unwrap_or(usize::MAX)));
        }
    }
    if let more @ 1.. = prompts.len() - shown.len() {
        lines.push(under.then(FAINT, format_args!("and {more} more; --json lists them")));
    }
    for place in BTreeSet::from_iter(shown.iter().filter_map(|it| it.rule_goes_in.as_ref())) {
        lines.extend(prose::wrap(FAINT, &format!("A rule goes in {place}."), width));
    }
    lines
}

fn advice(prompt: &RecurringPrompt) -> Line {
    match (&prompt.rule, prompt.approved, prompt.denied) {
        (Some(rule), ..) if prompt.approved_in == prompt.projects => {
            Line::new(FAINT, "Allow rule: ").then(CODE, rule)
        }
        (Some(rule), ..) => {
            let projects = prompt.approved_in.join(", ");
            Line::new(FAINT, format_args!("Allow rule, only in {projects}: ")).then(CODE, rule)
        }
        (None, _, denied @ 1..) => {
            Line::new(FAINT, format_args!("No rule: it was denied {}.", counted(denied, "time")))
        }
        (None, 0, _) => Line::new(FAINT, "No rule: it is not known to have been approved."),
        (None, ..) => Line::new(FAINT, "No rule: Echo knows none that would allow only this."),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::render::examples::{clock, from_json, text};

    fn stats(cost: Option<f64>) -> Stats {
        let row = |name: &str, size: u64, cost: Option<f64>| -> Value {
            json!({"name": name, "input_tokens": 1000 * size, "output_tokens": 900 * size,
                "cache_read_tokens": 90_000 * size, "cache_write_tokens": 0, "cost_usd": cost,
                "cost_estimated": size != 3, "blocked_ms": 61_000 * size, "unseen_ms": 500_000 * size})
        };
        let mut total = row("", 13, cost.map(|cost| cost + 1.5));
        total["partial_cost_usd"] = json!(1.5);
        from_json(json!({
            "by": "day", "prices_as_of": "2026-03-01", "total": total,
            "groups": [row("2026-03-09", 10, cost), row("2026-03-10", 3, Some(1.5))],
            "unpriced_models": ["local-1"],
            "recurring_prompts": [
                {"summary": "Wants to run: make test", "projects": ["api", "shop"], "count": 14,
                    "approved": 14, "approved_in": ["api", "shop"], "waited_ms": 723_000, "rule": "Bash(make test)", "rule_goes_in": "the settings"},
                {"summary": "Wants to run: git push", "projects": ["api"], "count": 2, "approved": 1,
                    "denied": 1, "waited_ms": 9000},
            ],
        }))
    }

    #[test]
    fn days_with_bars_and_prompts() {
        insta::assert_snapshot!(text(report(&stats(Some(12.3)), &clock(), Some(80))));
    }

    #[test]
    fn an_unknown_cost_is_never_shown_or_drawn_as_nothing() {
        insta::assert_snapshot!(text(report(&stats(None), &clock(), Some(80))));
    }

    #[test]
    fn no_line_is_wider_than_any_terminal() {
        for width in 0..120 {
            let lines = report(&stats(None), &clock(), Some(width));
            assert!(lines.iter().all(|line| line.width() <= width), "{}", text(lines));
        }
    }
}
