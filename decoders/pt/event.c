#include "decoders/pt/event.h"

#include "decoders/pt/layouts.h"

enum {
    CFE_INTERRUPT = 1
};

/* By a CFE packet's type. */
static const struct cfe_form {
    const char *name;
    enum trace_event_type type;
    enum interrupt_class interrupt_class;
    bool has_vector, is_asynchronous;
} cfe_forms[32] = {
    [CFE_INTERRUPT] = {"intr", TRACE_INTERRUPT, .has_vector = true, .is_asynchronous = true},
    [2] = {"iret", TRACE_INTERRUPT_RETURN},
    [3] = {"smi", TRACE_INTERRUPT, INTERRUPT_MANAGEMENT, .is_asynchronous = true},
    [4] = {"rsm", TRACE_INTERRUPT_RETURN, INTERRUPT_MANAGEMENT, .is_asynchronous = true},
    [5] = {"sipi", .has_vector = true, .is_asynchronous = true},
    [6] = {"init", .is_asynchronous = true},
    [7] = {"vmentry", TRACE_VM_ENTRY},
    [8] = {"vmexit", TRACE_VM_EXIT, .is_asynchronous = true},
    [9] = {"vmexit_intr", TRACE_VM_EXIT, .has_vector = true, .is_asynchronous = true},
    [10] = {"shutdown"},
    [12] = {"uintr", TRACE_INTERRUPT, INTERRUPT_USER, .has_vector = true, .is_asynchronous = true},
    [13] = {"uiret", TRACE_INTERRUPT_RETURN, INTERRUPT_USER},
    [14] = {"swintr", TRACE_INTERRUPT, .has_vector = true, .is_asynchronous = true},
    [15] = {"syscall"},
};

static const char *const datum_names[DATUM_COUNT] = {"fault_address", "exit_qualification",
                                                     "exit_reason"};

bool cfe_is_asynchronous(const struct packet *packet)
{
    return cfe_forms[cfe_type(packet)].is_asynchronous;
}

unsigned cfe_possible_data(const struct packet *packet)
{
    const struct cfe_form *form = &cfe_forms[cfe_type(packet)];
    if (!form->name)
        return BIT(DATUM_COUNT) - 1;
    if (form->type == TRACE_VM_EXIT)
        return BIT(DATUM_EXIT_QUALIFICATION) | BIT(DATUM_EXIT_REASON);
    return cfe_type(packet) == CFE_INTERRUPT ? BIT(DATUM_FAULT_ADDRESS) : 0;
}

struct trace_event to_trace_event(const struct pt_event *event)
{
    const struct packet *packet = &event->packet;
    if (packet->kind == PACKET_MODE_EXEC)
        return (struct trace_event){packet->payload & EXEC_INTERRUPTS_ON ? TRACE_INTERRUPTS_ON
                                                                         : TRACE_INTERRUPTS_OFF};
    if (packet->kind != PACKET_CFE)
        return (struct trace_event){TRACE_OTHER};
    const struct cfe_form *form = &cfe_forms[cfe_type(packet)];
    return (struct trace_event){
        .type = form->type,
        .interrupt_class = form->interrupt_class,
        .has_vector = form->has_vector,
        .has_fault_address = event->data.present & BIT(DATUM_FAULT_ADDRESS),
        .has_exit_reason = event->data.present & BIT(DATUM_EXIT_REASON),
        .vector = (u8)packet->payload,
        .fault_address = event->data.values[DATUM_FAULT_ADDRESS],
        .exit_reason = event->data.values[DATUM_EXIT_REASON],
    };
}

static void describe_cfe(const struct pt_event *event, struct field_sink *sink)
{
    const struct cfe_form *form = &cfe_forms[cfe_type(&event->packet)];
    field_text(sink, "event", form->name ? form->name : "cfe");
    if (!form->name)
        field_number(sink, "type", cfe_type(&event->packet));
    if (form->has_vector)
        field_number(sink, "vector", event->packet.payload);
    for (enum event_datum datum = 0; datum < DATUM_COUNT; datum++)
        if (event->data.present & BIT(datum))
            (datum == DATUM_EXIT_REASON ? field_number : field_hex)(sink, datum_names[datum],
                                                                    event->data.values[datum]);
}

void describe_event(const void *data, struct field_sink *sink)
{
    const struct pt_event *event = data;
    const struct packet *packet = &event->packet;
    const struct packet_layout *layout = &packet_layouts[packet->kind];
    if (packet->kind == PACKET_CFE) {
        describe_cfe(event, sink);
    } else if (packet->kind == PACKET_MODE_EXEC) {
        field_text(sink, "event", "iflag");
        field_number(sink, "if", !!(packet->payload & EXEC_INTERRUPTS_ON));
    } else {
        field_text(sink, "event", packet->kind == PACKET_PTW ? "ptwrite" : layout->name);
        for (const struct packet_field *field = layout->fields; field->name; field++)
            if (field->source != FROM_HEADER)
                (field->is_hex ? field_hex : field_number)(sink, field->name,
                                                           packet_field_value(packet, field));
    }
    if (event->has_tsc)
        field_hex(sink, "tsc", event->tsc);
}
