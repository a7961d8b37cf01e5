//! A block for a person to read: its whole request if that is at hand, beside the files as they are.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use echo_proto::wire::{BlockQuery, Refusal, Scope};
use echo_proto::{BlockReason, DetailKind, Event, Review, Source};

use super::files::{self, Disk};
use super::{Engine, guard, processes};
use crate::adapters::{self, Adapter, request_in_event};
use crate::intake::Redactor;
use crate::locked;
use crate::model::limits::MAX_WHOLE_BYTES;
use crate::model::request::diff::{self, FileContent};
use crate::model::request::{Request, Risk, Workspace};
use crate::model::{Files, NoFiles, Target};

impl Engine {
    /// `caller` is the pid at the other end of the socket. This reads files, so it can block.
    ///
    /// One that is asked for `redacted` has yet to pass the redactor.
    pub(crate) fn review(
        &self,
        query: &BlockQuery,
        caller: Option<u32>,
    ) -> Result<Review, Refusal> {
        let block_id = &query.block_id;
        let lineage = guard::lineage(caller);
        let state = locked(&self.state);
        let (session, block) = state.open_block(block_id)?;
        // An agent gets what it could read in the journal: no secret, and no file by our hand.
        let is_owner = !lineage.is_empty() && guard::enclosing_agent(&state, &lineage).is_none();
        let withheld = why_withheld(block, query, is_owner);
        let whole = state.requests.whole(session, block_id).filter(|_| withheld.is_none()).cloned();
        let mut review = Review::default();
        review.block = block.clone();
        review.answerable = state.requests.waiting_on(block_id).is_some();
        let is_guess = session.is_guess(block_id);
        let risks = session.risks_of(block_id);
        let project = session.cwd().map(str::to_owned);
        let is_elsewhere = session.process().is_some_and(|process| {
            process.namespace.is_some() && !processes::is_in_our_namespace(&process)
        });
        drop(state);

        let request = whole.clone().unwrap_or_else(|| Arc::new(stored_request(&review.block)));
        describe(&mut review, &request, whole.is_some());
        let unredacted = Redactor::OFF;
        let disk = Disk::new(&unredacted, &self.checkouts);
        let files: &dyn Files = if is_owner { &disk } else { &NoFiles };
        let workspace =
            Workspace { project: project.as_deref(), cwd: review.block.cwd.as_deref(), files };
        let place = workspace.place_of(&request.dialog);
        let folder = workspace.folder_outside(&request.dialog);
        review
            .warnings
            .extend(folder.map(|folder| format!("This runs outside the project, in {folder}.")));
        let several = workspace.several_files(&request.dialog);
        for (lead, names) in [
            ("Outside the project:", several.outside),
            ("This deletes", several.deleted),
            ("This overwrites", several.overwritten),
        ] {
            review
                .warnings
                .extend((!names.is_empty()).then(|| format!("{lead} {}.", names.join(", "))));
        }
        review.summary_hides_code = risks.contains(&Risk::HiddenCode);

        let is_cut = review.block.truncated || review.block.redacted;
        review.whole = !is_cut && !is_guess;
        let mut all_risks = request.dialog.all_risks(place.as_ref(), false);
        let stored_risks = risks.into_iter().filter(|risk| is_cut || !risk.is_about_storage());
        all_risks.extend(Vec::from_iter(stored_risks.filter(|risk| !all_risks.contains(risk))));
        review.warnings.extend(all_risks.into_iter().map(|risk| risk.warning().to_owned()));
        review.warnings.extend(missing(&review, is_guess, withheld));
        if let Some(place) = &place {
            review
                .warnings
                .extend(place.facts.linked_to.iter().map(|real| format!("It links to {real}.")));
        }
        if let Some(change) = &request.change {
            let place = place.filter(|place| is_owner && !is_elsewhere && place.path.is_absolute());
            let file = match file_at(place.as_ref().map(|place| place.path.as_path())) {
                FileContent::Text(_) if query.redacted => {
                    FileContent::Unreadable("only a terminal shows the file".into())
                }
                file => file,
            };
            review.block.detail = Some(diff::of_change(change, &file, &mut review.warnings));
            review.detail_kind = DetailKind::Diff;
        }
        Ok(review)
    }
}

/// Why the caller gets no more of this block than is stored, if that is so.
pub(crate) fn why_withheld(
    stored: &Event,
    query: &BlockQuery,
    is_owner: bool,
) -> Option<&'static str> {
    if !is_owner {
        return Some("this command runs inside an agent");
    }
    // A secret that was found in the arguments might not be found again in their diff.
    let is_cut = stored.redacted || stored.truncated;
    (query.redacted && is_cut).then_some("only a terminal shows all of it")
}

/// Another machine's block as it is stored here, for when its request cannot be fetched.
pub(crate) fn review_of_stored(block: Event, answerable: bool, why: &str) -> Review {
    let request = stored_request(&block);
    let mut review = Review::default();
    review.block = block;
    review.answerable = answerable;
    describe(&mut review, &request, false);
    let risks = request.dialog.all_risks(None, false);
    review.warnings.extend(risks.into_iter().map(|risk| risk.warning().to_owned()));
    review.warnings.push(format!("This is only what Echo stored of the request: {why}."));
    if let Some(change) = &request.change {
        review.block.detail =
            Some(diff::of_change(change, &FileContent::Unknown, &mut review.warnings));
        review.detail_kind = DetailKind::Diff;
    }
    review
}

/// `None` for a protocol agent's block, whatever that agent calls itself.
pub(super) fn adapter_of_block(block: &Event) -> Option<&'static dyn Adapter> {
    adapters::named(&block.agent).filter(|_| block.source != Source::Protocol)
}

pub(super) fn stored_request(block: &Event) -> Request {
    adapter_of_block(block).map_or_else(|| request_in_event(block), |it| it.stored_request(block))
}

fn describe(review: &mut Review, request: &Request, is_whole: bool) {
    let Request { dialog, input, .. } = request;
    let block = &mut review.block;
    // A protocol agent may have given the arguments earlier, with the call.
    let has_stored_input = input.is_none() && block.tool_input.is_some();
    if has_stored_input {
        review.other_arguments = stored_request(block).other_arguments;
    } else {
        block.tool_input.clone_from(input);
        block.truncated &= !is_whole;
        block.redacted &= !is_whole;
    }
    review.other_arguments.extend(request.other_arguments.clone());
    block.detail = dialog.detail.clone().or(block.detail.take());
    set_questions(block, request);
    review.detail_kind = request.detail_kind;
    review.title = dialog.plan_title().or(dialog.title.as_deref()).map(Into::into);
    review.stated_reason.clone_from(&request.stated_reason);
    if let Some(Target::Path(path)) = &dialog.target {
        review.path = Some(path.clone());
    }
    if review.answerable && is_whole {
        let described =
            |scope| request.grants(scope).map(|grant| grant.description.clone()).collect();
        review.always_session = described(Scope::Session);
        review.always_project = described(Scope::Project);
        review.modes = request.mode_names();
    }
}

fn set_questions(block: &mut Event, request: &Request) {
    if let Some(first) = request.dialog.questions.first() {
        block.message = Some(first.text.clone());
        block.options.clone_from(&first.options);
        block.questions.clone_from(&request.dialog.questions);
    }
}

/// Says what a review lacks, and why.
fn missing(review: &Review, is_guess: bool, withheld: Option<&str>) -> Option<String> {
    let block = &review.block;
    if is_guess && block.block_reason != Some(BlockReason::IdlePrompt) {
        let known = if block.tool_name.is_some() {
            "This is a guess"
        } else {
            "The request is not available"
        };
        return Some(format!("{known}: the agent has not said what its dialog is about."));
    }
    let lacks = match (block.truncated, block.redacted) {
        (true, true) => "truncated and redacted",
        (true, false) => "truncated",
        (false, true) => "redacted",
        (false, false) => return None,
    };
    let why = match withheld {
        None => format!(
            "echod has restarted since, the agent gave only part of it with the dialog, or it is over {} MiB",
            MAX_WHOLE_BYTES >> 20
        ),
        Some(why) => why.into(),
    };
    Some(format!("The whole request is not available, so this is {lacks}: {why}."))
}

/// What there is at `path`, if it may be looked at.
fn file_at(path: Option<&Path>) -> FileContent {
    match path.map(files::read_text) {
        Some(Ok(text)) => FileContent::Text(text),
        Some(Err(error)) if error.kind() == ErrorKind::NotFound => FileContent::Absent,
        Some(Err(error)) => FileContent::Unreadable(error.to_string()),
        None => FileContent::Unknown,
    }
}
