/* One question being answered on another thread, while the browser's own watches the keyboard. */
#pragma once

#include "browse/answer.h"

struct job *job_start(struct answerer *answerer, const struct question *question);

/* It becomes readable when the job is done. */
int job_descriptor(const struct job *job);
bool job_is_done(const struct job *job);
/* Of the scan in hand, from 0 to 100. */
unsigned job_percent(const struct job *job);

/* A scan stops at its next chunk, but a symbol file that is being read is read to its end. */
void job_cancel(struct job *job);

/* Waits for the job, and frees it. NULL if it failed or was cancelled. */
struct query_answer *job_finish(struct job *job, struct error *error);
