from hypothesis import strategies as st

_AWKWARD = [*"=+-@;,\"' \t\r\n\0\x1b<>&$é犬＝\udce9\ud800\uffff", "]]>", "</style>", "<script>", "<img src=x>"]
any_text = st.lists(st.sampled_from(_AWKWARD) | st.characters(), max_size=10).map("".join)
