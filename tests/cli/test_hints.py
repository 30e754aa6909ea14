"""What the hints under an error offer."""


def test_a_masked_column_is_offered_once(pipeline):
    tailrace = pipeline(
        "compare",
        "CREATE TABLE t (id int PRIMARY KEY, email text)",
        derive={"email": "mask_email(email)"},
        exclude=["passport"],
    )
    assert "choose from: id, email; or remove it if the source has dropped it\n" in tailrace.fails(status=2)
