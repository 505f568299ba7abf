use blendgate_link::{Request, frame};

#[test]
fn a_message_comes_back_whole_or_not_at_all() {
    let mut bytes = Vec::new();
    frame::write(&mut bytes, &Request::Accept { version: "é".into(), is_as_saved: true }).unwrap();
    assert!(matches!(frame::read(&bytes[..]), Ok(Request::Accept { version, .. }) if version == "é"));
    assert!((0..bytes.len()).all(|length| frame::read::<Request>(&bytes[..length]).is_err()));
}

#[test]
fn a_length_that_lies_is_refused() {
    assert!(frame::read::<Request>(&[0xff; 64][..]).is_err());
}
