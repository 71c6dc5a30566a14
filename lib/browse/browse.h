/*
 * The terminal browser. Each of its screens is the text of a `report` or `annotate` command, and
 * each key either moves within that text or changes the command.
 */
#pragma once

#include "browse/answer.h"
#include "browse/terminal.h"

struct browser *browser_new(struct answerer *answerer, struct terminal *terminal);

/* Until the user leaves. It fails only if the first question does. */
bool browser_run(struct browser *browser, const struct question *first, struct error *error);

/* Whether cancelled work is still going on, which browser_free would wait for. */
bool browser_is_busy(const struct browser *browser);
/* Does not touch the terminal, which may have been closed. */
void browser_free(struct browser *browser);
