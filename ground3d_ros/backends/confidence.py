"""What a candidate's confidence means for an answer."""

CLEAR = 0.8  # from here up, it makes a name ambiguous however sure another is
FAIR = 0.7  # under this, it is doubted beside a far better example of its kind
SURE = 0.5  # from here up, a candidate is taken to be the thing named
IN_DOUBT = 0.45  # for what can be neither confirmed nor ruled out
POSSIBLE = 0.42  # from here up, it stands in the way of a "no" or a count
WORTH_NAMING = 0.02  # from here up, it is offered as a best guess
