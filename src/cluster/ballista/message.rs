//! Carrying an error's words through Ballista, which wraps them in layers of `Debug` text.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::error::Error;

const MARK: &str = "<urlake:";

pub(super) fn seal(error: &Error) -> String {
    format!(
        "{MARK}{}>",
        BASE64_URL_SAFE_NO_PAD.encode(error.to_string())
    )
}

/// None if the failure is Ballista's own.
pub(super) fn unseal(text: &str) -> Option<Error> {
    let (sealed, _) = text.split_once(MARK)?.1.split_once('>')?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
    Some(Error::failed(String::from_utf8_lossy(&bytes)))
}
