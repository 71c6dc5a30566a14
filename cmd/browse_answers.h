/* Answers the browser's questions from recordings that stay open, as `report` and `annotate` do. */
#pragma once

#include "browse/answer.h"
#include "cmd/session.h"

struct open_recording {
    struct recording *recording;
    struct notes of_opening; /* what every scan starts from */
    struct notes to_report;  /* those of the first scan, which are printed at the end */
};

struct browse_answers {
    struct answerer answerer;
    struct session *session;
    VEC(struct open_recording) recordings;
    bool has_answered;
    struct settings fixed; /* the options that no question changes */
    struct pool texts;
};

/* Opens the session's files. Call browse_answers_end whatever this returns. */
bool browse_answers_start(struct browse_answers *answers, struct session *session);
/* Closes them, and prints their warnings. */
void browse_answers_end(struct browse_answers *answers);

/* What the command line asks of this view, which is NULL for the summary. */
struct question first_question(struct browse_answers *answers, const struct view *view);
