//! A session's label, fitted to a column.

use echo_common::label::{Label, Labels};
use echo_proto::SessionStatus;

use super::{Line, style};

/// For one session. For many, keep the [`Labels`].
pub(crate) fn label(session: &SessionStatus, among: &[SessionStatus]) -> Label {
    Labels::among(among).of(session)
}

/// A cut keeps what tells the session from another: its qualifier, and where its label differs.
pub(crate) fn name(label: Label, width: usize) -> Line {
    let Label { base, qualifier, shared_chars } = label;
    let qualifier = qualifier.map(|it| Line::new(style::FAINT, format_args!(" ({it})")));
    let qualifier = qualifier.unwrap_or_default().cut_middle(width - width / 4);
    let width = width - qualifier.width();
    let part =
        |skip, take| Line::new(style::NAME, String::from_iter(base.chars().skip(skip).take(take)));
    let whole = part(0, usize::MAX);
    let is_cut_out = whole.width() > width
        && part(0, shared_chars + 1).width() >= width.div_ceil(2)
        && part(shared_chars, usize::MAX).width() > width / 2;
    if !is_cut_out {
        return whole.cut_middle(width).append(qualifier);
    }
    let start = whole.cut((width / 4 + 1).min(width));
    let rest = part(shared_chars.saturating_sub(width / 6), usize::MAX).cut(width - start.width());
    start.append(rest).append(qualifier)
}

#[cfg(test)]
mod tests {
    use echo_common::label::LabelParts;

    use super::*;

    fn cut(names: [&str; 2], width: usize) -> [String; 2] {
        let parts = [0, 1].map(|at| LabelParts {
            id: ["e136", "2b60"][at],
            name: Some(names[at]),
            ..LabelParts::default()
        });
        parts.map(|it| name(Labels::among(parts).of(it), width)).map(|line| {
            assert!(line.width() <= width, "{line}");
            line.to_string()
        })
    }

    #[test]
    fn labels_that_are_cut_still_differ() {
        let branches =
            ["shop@feature/PAY-101-fix-login-form", "shop@feature/PAY-207-add-login-form"];
        assert_eq!(cut(branches, 21), ["shop@…AY-101-fix-log…", "shop@…AY-207-add-log…"]);
        let parts =
            ["refactor billing, part one of the work", "refactor billing, part two of the work"];
        for names in [
            branches,
            parts,
            ["支払いの請求書を直す一", "支払いの請求書を直す二"],
            ["shop@main"; 2],
        ] {
            for width in 0..50 {
                let [one, other] = cut(names, width);
                assert!(one != other || width < 10, "{one} at {width}");
            }
        }
    }
}
