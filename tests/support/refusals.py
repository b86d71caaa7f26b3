"""`pytest.raises(ValueError)`, for tests that run without pytest."""


def is_refused(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except ValueError:
        return True
    return False
