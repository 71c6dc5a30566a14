/* What the exports of branches and ranges share. */
#pragma once

#include "export/exporter.h"

/* Call it once, before any visit. Fails if there are no edges. */
bool export_settle_edges(struct export_run *run, struct error *error);
/* As edges_visit_parts, for the edges that have an end in --dso and --symbol. Safe from many
 * threads. */
void export_visit_edges(const struct export_run *run, edge_visitor *visit, void *context);
bool export_lacks_branches(const struct export_run *run, struct error *error);
