#include "base/pieces.h"

#include <pthread.h>

#include "base/read_ahead.h"
#include "base/vec.h"

enum {
    /* Passes that may be wasted on pieces that nobody wants yet, beside two for each useful one. */
    FREE_PASSES = 3,
    ROOM_FOR_A_JOB = 1 << 20,
    READ_AHEAD = 4 << 20,
};

struct piece {
    u64 offset; /* in the feed; in the spool once it `is_spooled` */
    size_t size;
    struct buffer held;
    bool is_spooled;
};

struct pieces {
    struct pieces_setup setup;
    struct spool spool;
    u64 limit, held; /* bytes */
    VEC(struct piece) list;
    VEC(struct buffer) spare; /* which saves faulting fresh pages in */

    /* Once the pieces are too many to hold, one is held only from when the feed passes it until
     * it is borrowed. */
    bool is_replayed;
    pthread_mutex_t lock;
    struct feed *feed;
    size_t next, oldest; /* the feed's next piece, and the first that may be held */
    u64 made, borrowed;  /* pieces */
    bool has_failed;
    struct error error;
};

struct pieces *pieces_new(const struct pieces_setup *setup)
{
    struct pieces *pieces = NEW(struct pieces);
    *pieces = (struct pieces){*setup, setup->spool, setup->spool.in_memory,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    pieces->spool.in_memory = 0;
    return pieces;
}

void pieces_free(struct pieces *pieces)
{
    if (!pieces)
        return;
    vec_each (piece, &pieces->list)
        buffer_free(&piece->held);
    vec_each (buffer, &pieces->spare)
        buffer_free(buffer);
    vec_free(&pieces->list);
    vec_free(&pieces->spare);
    feed_close(pieces->feed);
    spool_close(&pieces->spool);
    free(pieces);
}

void pieces_set_limit(struct pieces *pieces, u64 in_memory, const char *reason)
{
    pieces->limit = in_memory;
    pieces->spool.reason = reason;
}

static struct buffer find_room(struct pieces *pieces)
{
    struct buffer room =
        pieces->spare.count ? pieces->spare.items[--pieces->spare.count] : (struct buffer){0};
    room.size = 0;
    return room;
}

static struct buffer take_held(struct pieces *pieces, struct piece *piece)
{
    struct buffer held = piece->held;
    piece->held = (struct buffer){0};
    pieces->held -= held.size;
    return held;
}

static void let_go(struct pieces *pieces, struct piece *piece)
{
    if (piece->held.data)
        vec_push(&pieces->spare, take_held(pieces, piece));
}

static bool spool_piece(struct pieces *pieces, struct piece *piece, struct span bytes,
                        struct error *error)
{
    piece->offset = pieces->spool.size;
    piece->is_spooled = true;
    return spool_write(&pieces->spool, bytes, error) && spool_flush(&pieces->spool, error);
}

static void stop_holding(struct pieces *pieces)
{
    vec_each (piece, &pieces->list) {
        struct buffer held = take_held(pieces, piece);
        buffer_free(&held);
    }
    pieces->is_replayed = true;
}

bool pieces_add(struct pieces *pieces, const struct feed *feed, size_t size, size_t *number,
                struct error *error)
{
    bool fits = pieces->held + size <= pieces->limit;
    if (!fits && pieces->setup.reopen && !pieces->is_replayed)
        stop_holding(pieces);
    *number = pieces->list.count;
    vec_push(&pieces->list, (struct piece){feed->position, size});
    struct piece *piece = vec_last(&pieces->list);
    if (pieces->is_replayed)
        return true;
    if (!fits)
        return feed_check_expansion(feed, EXPANSION_OF_STORED, error) &&
               spool_piece(pieces, piece, (struct span){feed->ahead.data, size}, error);
    piece->held = find_room(pieces);
    put_bytes(&piece->held, feed->ahead.data, size);
    pieces->held += size;
    return true;
}

void pieces_drop(struct pieces *pieces, size_t number)
{
    struct piece *piece = &pieces->list.items[number];
    let_go(pieces, piece);
    if (piece->is_spooled)
        spool_forget(&pieces->spool, piece->offset, piece->size);
}

/* Moves the feed on to `position`, and appends what it passes to `out`, if there is one. */
static bool read_until(struct feed *feed, u64 position, struct buffer *out)
{
    while (feed->position < position) {
        struct span bytes = feed_peek(feed, 1, NO_DEADLINE);
        size_t size = MIN(bytes.size, position - feed->position);
        if (!size)
            return false;
        if (out)
            put_bytes(out, bytes.data, size);
        feed_skip(feed, size);
    }
    return true;
}

static bool make_next(struct pieces *pieces, struct error *error)
{
    struct piece *piece = &pieces->list.items[pieces->next++];
    piece->held = find_room(pieces);
    bool is_whole = read_until(pieces->feed, piece->offset, NULL) &&
                    read_until(pieces->feed, piece->offset + piece->size, &piece->held);
    pieces->held += piece->held.size;
    pieces->made++;
    u64 most = 2 * pieces->limit + (u64)pieces->setup.jobs * ROOM_FOR_A_JOB;
    while (pieces->held > most && pieces->oldest + 1 < pieces->next)
        let_go(pieces, &pieces->list.items[pieces->oldest++]);
    return is_whole || fail(error, "the file changed while it was being read");
}

static void start_again(struct pieces *pieces)
{
    for (; pieces->oldest < pieces->next; pieces->oldest++)
        let_go(pieces, &pieces->list.items[pieces->oldest]);
    feed_close(pieces->feed);
    pieces->feed = pieces->setup.reopen(pieces->setup.context);
    pieces->next = pieces->oldest = 0;
}

static bool spool_all(struct pieces *pieces, struct error *error)
{
    start_again(pieces);
    vec_each (piece, &pieces->list) {
        if (!make_next(pieces, error) ||
            !feed_check_expansion(pieces->feed, EXPANSION_OF_STORED, error) ||
            !spool_piece(pieces, piece, buffer_span(&piece->held), error))
            return false;
        let_go(pieces, piece);
    }
    return true;
}

/* Leaves the piece either held or spooled. */
static bool replay_to(struct pieces *pieces, size_t number, struct error *error)
{
    const struct piece *piece = &pieces->list.items[number];
    pieces->borrowed++;
    if (piece->held.data || piece->is_spooled)
        return true;
    if (!pieces->feed || number < pieces->next) {
        if (pieces->made > FREE_PASSES * pieces->list.count + 3 * pieces->borrowed)
            return spool_all(pieces, error);
        start_again(pieces);
        /* Workers that took turns would leave the feed idle while one wakes the next. */
        if (pieces->setup.may_read_ahead)
            pieces->feed = feed_in_background(pieces->feed, READ_AHEAD);
    }
    while (pieces->next <= number)
        if (!make_next(pieces, error))
            return false;
    return true;
}

bool pieces_borrow(struct pieces *pieces, size_t number, struct borrowed_piece *borrowed,
                   struct error *error)
{
    struct piece *piece = &pieces->list.items[number];
    *borrowed = (struct borrowed_piece){0};
    pthread_mutex_lock(&pieces->lock);
    if (pieces->is_replayed && !pieces->has_failed)
        pieces->has_failed = !replay_to(pieces, number, &pieces->error);
    bool has_failed = pieces->has_failed, is_spooled = piece->is_spooled;
    if (has_failed) {
        *error = pieces->error;
    } else if (is_spooled) {
        borrowed->room = find_room(pieces);
    } else {
        borrowed->bytes = buffer_span(&piece->held);
        borrowed->room = pieces->is_replayed ? take_held(pieces, piece) : borrowed->room;
    }
    pthread_mutex_unlock(&pieces->lock);
    if (has_failed || !is_spooled)
        return !has_failed;
    char *room = buffer_reserve(&borrowed->room, piece->size);
    if (!spool_read(&pieces->spool, piece->offset, room, piece->size, error))
        return false;
    borrowed->bytes = (struct span){(const u8 *)room, piece->size};
    return true;
}

void pieces_give_back(struct pieces *pieces, struct borrowed_piece *borrowed)
{
    if (!borrowed->room.data)
        return;
    pthread_mutex_lock(&pieces->lock);
    vec_push(&pieces->spare, borrowed->room);
    pthread_mutex_unlock(&pieces->lock);
    *borrowed = (struct borrowed_piece){0};
}
