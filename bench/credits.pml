/*
 * The twin of model/src/linux/credits/mod.rs, without its fixes. Each d_step is one of its moves, so the two
 * have the same states. -DLIMIT=n sets the request limit, and -DSTARVATION puts the fault in.
 *
 * Spin is spared the search for fair cycles. It checks the invariants, and that no dead end leaves
 * the initiator without credit.
 */

#define NEEDED 2
#define MANAGEMENT 0

#define IDLE 0
#define SENT 1
#define EXECUTING 2
#define ANSWERED 3
#define ABORTED 4

byte credits = LIMIT;
byte tasks[LIMIT];
byte uncompleted;
byte owed;
chan requests = [LIMIT] of { byte };
chan replies = [LIMIT] of { byte, byte };

/* What the lifecycle specification has seen. */
byte seen_credits = LIMIT;
byte seen_requests;

hidden byte n, tag, delta;

/* The first command in this stage, or LIMIT. */
inline find(stage) {
	n = 1;
	do
	:: n < LIMIT && tasks[n] != stage -> n++
	:: else -> break
	od
}

inline check() {
	assert(seen_credits + seen_requests + uncompleted + owed == LIMIT);
	assert(credits >= NEEDED || len(requests) + len(replies) + seen_requests + uncompleted > 0)
}

inline send(t) {
	credits--;
	tasks[t] = SENT;
	requests!t;
	assert(seen_credits > 0);
	seen_credits--;
	seen_requests++;
	check()
}

inline close_request() {
	assert(seen_requests > 0);
	seen_requests--
}

inline respond(t) {
#ifdef STARVATION
	delta = owed;
	uncompleted++;
#else
	delta = owed + 1;
#endif
	owed = 0;
	tasks[t] = ANSWERED;
	replies!t, delta;
	close_request();
	seen_credits = seen_credits + delta;
	check()
}

#define IS(t, stage) (t < LIMIT && tasks[t % LIMIT] == stage)
#define ANY(stage) (IS(1, stage) || IS(2, stage) || IS(3, stage) || IS(4, stage) || IS(5, stage) \
	|| IS(6, stage) || IS(7, stage) || IS(8, stage) || IS(9, stage))
#define RESPOND(t) d_step { IS(t, EXECUTING) -> respond(t % LIMIT) }

active proctype channel() {
end:	do
	:: d_step { credits >= NEEDED && ANY(IDLE) -> find(IDLE); send(n) }
	:: d_step {
		nempty(requests) ->
		requests?tag;
		find(EXECUTING);
		tasks[tag] = EXECUTING;
		if
		:: tag == MANAGEMENT && n < LIMIT -> tasks[n] = ABORTED; owed++; close_request()
		:: else
		fi;
		check()
	}
	:: RESPOND(0) :: RESPOND(1) :: RESPOND(2) :: RESPOND(3) :: RESPOND(4)
	:: RESPOND(5) :: RESPOND(6) :: RESPOND(7) :: RESPOND(8) :: RESPOND(9)
	:: d_step { uncompleted > 0 -> uncompleted--; owed++; check() }
	:: d_step {
		nempty(replies) ->
		replies?tag, delta;
		credits = credits + delta;
		tasks[tag] = IDLE;
		find(ABORTED);
		if
		:: tag == MANAGEMENT && n < LIMIT -> tasks[n] = IDLE
		:: else
		fi;
		check()
	}
	:: d_step {
		credits > 0 && tasks[MANAGEMENT] == IDLE && seen_requests + len(replies) > 0 ->
		send(MANAGEMENT)
	}
	od
}
