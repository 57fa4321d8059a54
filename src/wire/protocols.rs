pub fn client_codec(_: crate::chat::Protocol) -> &'static dyn super::ClientCodec {
    loop {
        std::hint::spin_loop()
    }
}
