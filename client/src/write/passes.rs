//! Writing many objects so that each names its owners by their uids in this cluster. Batches and copies write
//! this way.
//!
//! The first pass writes groups of objects one after another, owners before their dependents. That order does not exist
//! where objects own each other in a cycle. Those are first written without the owners that are not there yet, and
//! the second pass adds these.

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::owners::{OwnerState, Owners};
use crate::error::Error;

/// How one object is written. An object is known by its position in the list that [`Passes`] was given.
pub(crate) trait Writer {
    /// What is reported about an object that was written.
    type Output;

    /// Writes an object with references to the owners that are present.
    async fn first_write(&self, position: usize, owners: &Owners) -> Result<FirstWrite<Self::Output>, Error>;

    /// Gives an object the rest of its owners, now that every object has had its first write.
    async fn second_write(
        &self,
        position: usize,
        first: Self::Output,
        owners: &Owners,
    ) -> Result<Self::Output, Error>;
}

pub(crate) struct FirstWrite<Output> {
    pub output: Output,
    /// The uid by which the object's dependents are to name it.
    pub uid: String,
    pub needs_second_write: bool,
}

/// The progress of both passes over a list of objects.
///
/// Each pass calls `report` with an object's position and result as soon as that result is final. An error from
/// `report` ends the pass at once.
pub(crate) struct Passes<'a, Output> {
    objects: &'a [Value],
    owners: Owners,
    /// The positions of the objects that need a second write, with the outputs of their first.
    deferred: Vec<(usize, Output)>,
}

impl<'a, Output> Passes<'a, Output> {
    pub(crate) fn new(objects: &'a [Value], owners: Owners) -> Self {
        Self { objects, owners, deferred: Vec::new() }
    }

    /// Does the first pass for one group of objects, up to `concurrency` at a time.
    pub(crate) async fn write_group(
        &mut self,
        writer: &impl Writer<Output = Output>,
        positions: impl IntoIterator<Item = usize>,
        concurrency: usize,
        mut report: impl FnMut(usize, Result<Output, Error>, &Owners) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let owners = &self.owners;
        let mut states = Vec::new();
        let mut writes = stream::iter(positions)
            .map(async |position| (position, writer.first_write(position, owners).await))
            .buffered(concurrency);
        while let Some((position, result)) = writes.next().await {
            match result {
                Ok(FirstWrite { output, uid, needs_second_write }) => {
                    states.push((position, OwnerState::Present { uid }));
                    if needs_second_write {
                        self.deferred.push((position, output));
                    } else {
                        report(position, Ok(output), owners)?;
                    }
                }
                Err(error) => {
                    states.push((position, OwnerState::Unusable { why: "it could not be written".into() }));
                    report(position, Err(error), owners)?;
                }
            }
        }
        drop(writes);

        // Later groups may depend on these objects.
        for (position, state) in states {
            self.owners.record(&self.objects[position], state);
        }
        Ok(())
    }

    /// Does the second pass, up to `concurrency` objects at a time. Call it after the last group.
    pub(crate) async fn finish(
        self,
        writer: &impl Writer<Output = Output>,
        concurrency: usize,
        mut report: impl FnMut(usize, Result<Output, Error>, &Owners) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let owners = &self.owners;
        let mut writes = stream::iter(self.deferred)
            .map(async |(position, first)| (position, writer.second_write(position, first, owners).await))
            .buffered(concurrency);
        while let Some((position, result)) = writes.next().await {
            report(position, result, owners)?;
        }
        Ok(())
    }
}
