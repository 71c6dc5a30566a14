/*
 * The branches and ranges of all recordings of a run, from branch stacks, traces and edge tables
 * alike. The bolt, llvm and edges exports are all made from this.
 */
#pragma once

#include "export/exporter.h"
#include "export/steps.h"

struct edge_counts;

/* Without `timed`, cycles are not kept, which saves a third of the memory. */
struct edge_counts *edge_counts_new(struct export_run *run, bool timed);

/* These serve as an exporter's add and destroy. */
void edge_counts_add(void *state, struct scan scan);
void edge_counts_free(void *state);

struct export_run *edge_counts_run(const struct edge_counts *counts);

/* Call once, after the last recording. Fails if there is nothing. */
bool edge_counts_seal(struct edge_counts *counts, struct error *error);

/* As step_table_visit, for the edges that have an end in --dso and --symbol. */
void edge_counts_visit(const struct edge_counts *counts, edge_visitor *visit, void *context);

/* For when the visits have been made. */
void edge_counts_release(struct edge_counts *counts);

bool export_lacks_branches(const struct export_run *run, struct error *error);
