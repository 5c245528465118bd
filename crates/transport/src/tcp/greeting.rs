//! How both ends of a new connection prove that they know the secret of the job that is called.
//!
//! The caller says `Hello`, the callee gives its `Answer`, and the caller its `Proof`. Each carries an HMAC of the
//! step, both identities and the challenges so far, so the secret stays off the wire and a recording is of no use.

use std::io;

use bytemuck::{Pod, Zeroable};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::card::{Identity, Secret};
use super::rider::Rider;

/// It changes with the format of greetings and frames.
const VERSION: [u8; 7] = *b"tutti/3";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Hello,
    Answer,
    Proof,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Greeting {
    version: [u8; 7],
    step: u8,
    pub caller: Identity,
    pub callee: Identity,
    /// The caller's and the callee's.
    challenges: [[u64; 2]; 2],
    pub rider: Rider,
    seal: [u8; 32],
}

fn challenge() -> io::Result<[u64; 2]> {
    Ok([tutti_sys::random()?, tutti_sys::random()?])
}

impl Greeting {
    pub fn hello(caller: Identity, callee: Identity, secret: &Secret) -> io::Result<Self> {
        Ok(Self { caller, callee, challenges: [challenge()?, [0; 2]], ..Self::zeroed() }.sealed(Step::Hello, secret))
    }

    pub fn with_rider(self, rider: Rider, secret: &Secret) -> Self {
        Self { rider, ..self }.sealed(Step::Hello, secret)
    }

    pub fn answer(mut self, secret: &Secret) -> io::Result<Self> {
        self.challenges[1] = challenge()?;
        Ok(self.sealed(Step::Answer, secret))
    }

    pub fn sealed(mut self, step: Step, secret: &Secret) -> Self {
        (self.version, self.step, self.seal) = (VERSION, step as u8, [0; 32]);
        let mac = Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes a key of any length");
        Self { seal: mac.chain_update(bytemuck::bytes_of(&self)).finalize().into_bytes().into(), ..self }
    }

    /// Whether this is that step of the exchange in which this end said `last`. A hello follows nothing.
    pub fn is(&self, step: Step, last: &Self, secret: &Secret) -> bool {
        let expected = match step {
            Step::Hello => *self,
            Step::Answer => Self { challenges: [last.challenges[0], self.challenges[1]], ..*last },
            Step::Proof => *last,
        };
        bytemuck::bytes_of(self).ct_eq(bytemuck::bytes_of(&expected.sealed(step, secret))).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_next_step_of_the_same_exchange_is_believed() {
        let (caller, callee, secret) = (Identity { job: 1, process: 2 }, Identity { job: 3, process: 4 }, [7; 16]);
        let [hello, other_hello] = [(); 2].map(|()| Greeting::hello(caller, callee, &secret).unwrap());
        let [answer, other_answer] = [(); 2].map(|()| hello.answer(&secret).unwrap());
        let proof = answer.sealed(Step::Proof, &secret);
        for (heard, step, last) in
            [(hello, Step::Hello, hello), (answer, Step::Answer, hello), (proof, Step::Proof, answer)]
        {
            assert!(heard.is(step, &last, &secret) && !heard.is(step, &last, &[8; 16]));
            for byte in 0..size_of::<Greeting>() {
                let mut changed = heard;
                bytemuck::bytes_of_mut(&mut changed)[byte] ^= 1;
                assert!(!changed.is(step, &last, &secret));
            }
        }
        assert!(!answer.is(Step::Answer, &other_hello, &secret) && !proof.is(Step::Proof, &other_answer, &secret));
        assert!(!hello.is(Step::Answer, &hello, &secret) && !answer.is(Step::Proof, &answer, &secret));
    }
}
