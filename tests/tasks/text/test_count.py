from steinhaus.tasks.text.choose_k import last_clear_gain


def test_an_unlucky_fit_does_not_make_the_next_count_stand_out():
    steady = dict(enumerate([20, 16, 14, 6, 5.5, 5, 4.5, 4, 3.5, 3, 3], start=2))
    unlucky = steady | {8: 4.5 - 3, 9: 4 + 3}
    assert [last_clear_gain(gains, [*range(2, 11)]) for gains in (steady, unlucky)] == [4, 4]
