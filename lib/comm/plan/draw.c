/* A column for each block, a box for each step, and an arrow for each signal and packet. */
#include "analysis.h"

enum { COLUMN = 96, BOX_WIDTH = 80, ROW = 30, BOX_HEIGHT = 20, TOP = 70, LEFT = 10 };

typedef struct {
    plan_analysis *analysis;
    FILE *file;
    int32_t *rows; /* by event */
} drawing;

typedef void cause_visitor(drawing *self, const plan_event *event, const plan_event *cause);

static void visit_causes(drawing *self, const plan_event *event, cause_visitor *visit)
{
    const plan_analysis *analysis = self->analysis;
    const plan_event *events = analysis->events.items;
    if (!event->done || !event->step)
        return;
    if (event->after != NONE)
        visit(self, event, &events[event->after]);
    if (plan_event_is(event, STEP_TAKE) && event->turn >= event->step->amount)
        visit(
            self, event,
            &events[plan_uses_of(analysis, event)->posts.items[event->turn - event->step->amount]]);
    if (plan_event_is(event, STEP_AWAIT))
        visit(self, event,
              &events[plan_uses_of(analysis, event)->posts.items[event->step->amount - 1]]);
    for (int32_t i = 0; plan_event_is(event, STEP_MOVE) && i < event->step->sources; i++)
        if (event->places[i].area == AREA_PACKETS)
            visit(self, event,
                  &events[plan_cell_at(analysis, event->places[i], event->first)->first_writer]);
}

static int32_t *row_of(const drawing *self, const plan_event *event)
{
    return &self->rows[event - self->analysis->events.items];
}

static void move_below(drawing *self, const plan_event *event, const plan_event *cause)
{
    *row_of(self, event) = MAX(*row_of(self, event), *row_of(self, cause) + 1);
}

static int32_t place_event(drawing *self, const plan_event *event)
{
    if (event->previous != NONE)
        move_below(self, event, &self->analysis->events.items[event->previous]);
    visit_causes(self, event, move_below);
    return *row_of(self, event);
}

static void draw_arrow(drawing *self, const plan_event *event, const plan_event *cause)
{
    if (cause->agent != event->agent)
        fprintf(self->file,
                "<line x1='%d' y1='%d' x2='%d' y2='%d' stroke='#57a' stroke-opacity='.6' "
                "marker-end='url(#tip)'/>\n",
                LEFT + cause->agent * COLUMN + BOX_WIDTH / 2, TOP + *row_of(self, cause) * ROW,
                LEFT + event->agent * COLUMN + BOX_WIDTH / 2,
                TOP + *row_of(self, event) * ROW - BOX_HEIGHT);
}

static void draw_box(const drawing *picture, const plan_event *event)
{
    const plan_analysis *self = picture->analysis;
    int32_t rank = self->agents.items[event->agent].rank, x = LEFT + event->agent * COLUMN,
            y = TOP + *row_of(picture, event) * ROW;
    const plan_instruction *one =
        &self->plan->ranks[rank].blocks.items[event->block].items[event->step->origin];
    const char *colour = event->at_fault                  ? "#f88"
                         : !event->done                   ? "#fff"
                         : event->step->kind == STEP_MOVE ? "#bde5b8"
                                                          : "#e4e4e4";
    fprintf(picture->file, "<g><title>%s", NAME_OF(event));
    for (int32_t i = 0; i < event->step->sources + event->step->targets; i++)
        fprintf(picture->file, "\n%s %s",
                i < event->step->sources ? "from"
                : event->step->sources   ? "to"
                                         : "on",
                PLACE_OF(event->places[i], event->first));
    fprintf(picture->file,
            "</title><rect x='%d' y='%d' width='%d' height='%d' rx='3' fill='%s' "
            "stroke='#888'/><text x='%d' y='%d'>%d %s</text></g>\n",
            x, y - BOX_HEIGHT, BOX_WIDTH, BOX_HEIGHT, colour, x + 3, y - 6, one->op, one->name);
}

static void draw_heading(const drawing *self, int32_t rows)
{
    const plan_analysis *analysis = self->analysis;
    fprintf(
        self->file,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%d' font-family='sans-serif' "
        "font-size='11' style='background:#fff'>\n"
        "<marker id='tip' refX='6' refY='3' markerWidth='6' markerHeight='6' orient='auto'><path "
        "d='M0 0L6 3L0 6z' fill='#57a'/></marker>\n<text x='%d' y='20' font-size='15'>",
        MAX(analysis->agents.count, 4) * COLUMN + LEFT, TOP + (rows + 1) * ROW, LEFT);
    for (const unsigned char *c = (const unsigned char *)analysis->plan->facts.name; *c; c++)
        fprintf(self->file, strchr("<>&", *c) ? "&#%d;" : "%c", *c > '~' ? '?' : *c);
    fputs("</text>\n", self->file);
    EACH (agent, analysis->agents) {
        int32_t column = (int32_t)(agent - analysis->agents.items),
                own = column - analysis->first_agents[agent->rank];
        int32_t blocks = (int32_t)analysis->programs[agent->rank].ends.count;
        if (!own)
            fprintf(self->file, "<text x='%d' y='44' font-weight='bold'>rank %d</text>\n",
                    LEFT + column * COLUMN, agent->rank);
        fprintf(self->file, "<text x='%d' y='62'>%s %d</text>\n", LEFT + column * COLUMN,
                own < blocks ? "block" : "port", own < blocks ? own : own - blocks);
    }
}

static primuscomm_status draw(plan_analysis *analysis, const char *path)
{
    AUTO_FREE int32_t *rows = NULL;
    ALLOCATE(rows, analysis->events.count);
    drawing self = {analysis, fopen(path, "we"), rows};
    if (!self.file)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot write %s: %m", path);
    EACH (id, analysis->order)
        place_event(&self, &analysis->events.items[*id]);
    int32_t last_row = 0;
    EACH (event, analysis->events) {
        int32_t row = place_event(&self, event);
        last_row = MAX(last_row, row);
    }
    draw_heading(&self, last_row);
    EACH (event, analysis->events)
        visit_causes(&self, event, draw_arrow);
    EACH (event, analysis->events)
        if (event->step)
            draw_box(&self, event);
    fputs("</svg>\n", self.file);
    return fclose(self.file) == 0 ? PRIMUSCOMM_OK
                                  : FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot write %s: %m", path);
}

primuscomm_status primuscomm_plan_draw(const primuscomm_plan *plan, const char *path)
{
    REQUIRE(plan && path, "the plan or the path is NULL");
    plan_geometry all[MOST_GEOMETRIES];
    plan_geometries(plan, all);
    __attribute__((cleanup(plan_findings_release))) plan_findings findings = {0};
    __attribute__((cleanup(plan_analysis_release)))
    plan_analysis analysis = {plan, all[0], false, &findings};
    TRY(plan_analyse(&analysis));
    return draw(&analysis, path);
}
