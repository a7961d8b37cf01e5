//! A session's label, fitted to a column.

use echo_common::label::{Label, Labels};
use echo_proto::SessionStatus;

use super::{Line, style};

/// For one session. For many, keep the [`Labels`].
pub(crate) fn label(session: &SessionStatus, among: &[SessionStatus]) -> Label {
    Labels::among(among).of(session)
}

/// The qualifier gives way last, since it is all that tells the session from another.
pub(crate) fn name(label: Label, width: usize) -> Line {
    let qualifier = label.qualifier.map(|it| Line::new(style::FAINT, format_args!(" ({it})")));
    let qualifier = qualifier.unwrap_or_default().cut_middle(width - width / 3);
    Line::new(style::NAME, label.base).cut_middle(width - qualifier.width()).append(qualifier)
}
