//! The allocator asks Linux for huge pages, which suit a long job. A lookup would spend a quarter
//! of its time on clearing them, so they are held back for the first moments.

#[cfg(target_os = "linux")]
pub(super) fn put_off() {
    use std::ffi::{c_int, c_ulong};
    use std::time::Duration;

    const SHORT_JOB: Duration = Duration::from_millis(100);
    const PR_SET_THP_DISABLE: c_int = 41;
    const PR_GET_THP_DISABLE: c_int = 42;
    unsafe extern "C" {
        fn prctl(option: c_int, ...) -> c_int;
    }
    let call = |option, value: c_ulong| {
        let unused: c_ulong = 0;
        // SAFETY: both options take only integers, and touch no memory of this process.
        unsafe { prctl(option, value, unused, unused, unused) }
    };
    if call(PR_GET_THP_DISABLE, 0) == 0 {
        call(PR_SET_THP_DISABLE, 1);
        let _small_pages_also_work = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(SHORT_JOB);
            call(PR_SET_THP_DISABLE, 0);
        });
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn put_off() {}
