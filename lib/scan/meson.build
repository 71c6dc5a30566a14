sources += files(
  'consumer.c', 'scan.c', 'team.c', 'time_order.c', 'time_span.c',
)
