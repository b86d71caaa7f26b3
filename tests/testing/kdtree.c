/* A kd-tree that is right, up to rounding in doubles. test_zoo.py plants bugs in it by replacing text.
 * Ties go to the lower index. With side > 0, every axis wraps. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LEAF 8

typedef int64_t Index;
typedef struct { double square; Index index; } Hit;
typedef struct Node { int first, last; double *low, *high; struct Node *left, *right; } Node;

double side = 0;
static double *points;
static Index *order;
static int d, axis, k, size;
static Hit *heap; /* the worst of the best k is on top */

static double gap(double a, double b) {
    double direct = fabs(a - b);
    return side > 0 ? fmin(direct, side - fmax(a, b) + fmin(a, b)) : direct;
}

static double square_between(const double *a, const double *b) {
    double sum = 0;
    int j = 0;
    for (; j + 4 <= d; j += 4)
        for (int lane = 0; lane < 4; lane++) sum += gap(a[j + lane], b[j + lane]) * gap(a[j + lane], b[j + lane]);
    for (; j < d; j++) sum += gap(a[j], b[j]) * gap(a[j], b[j]);
    return sum;
}

static double square_to_box(const Node *node, const double *q) {
    double bound = 0;
    for (int j = 0; j < d; j++) {
        if (node->low[j] <= q[j] && q[j] <= node->high[j]) continue;
        double outside = fmin(gap(q[j], node->low[j]), gap(q[j], node->high[j]));
        bound += outside * outside;
    }
    return bound;
}

static int along_axis(const void *a, const void *b) {
    double x = points[*(const Index *)a * d + axis], y = points[*(const Index *)b * d + axis];
    return (x > y) - (x < y);
}

static Node *build(int first, int last) {
    Node *node = calloc(1, sizeof *node + 2 * d * sizeof(double));
    node->first = first, node->last = last;
    node->low = (double *)(node + 1), node->high = node->low + d;
    axis = 0;
    for (int j = 0; j < d; j++) {
        node->low[j] = INFINITY, node->high[j] = -INFINITY;
        for (int i = first; i < last; i++) {
            node->low[j] = fmin(node->low[j], points[order[i] * d + j]);
            node->high[j] = fmax(node->high[j], points[order[i] * d + j]);
        }
        if (node->high[j] - node->low[j] > node->high[axis] - node->low[axis]) axis = j;
    }
    if (last - first <= LEAF) return node;
    qsort(order + first, last - first, sizeof *order, along_axis);
    int middle = (first + last) / 2;
    node->left = build(first, middle);
    node->right = build(middle, last);
    return node;
}

static Node *plant(const double *given, int n, int dimension) {
    d = dimension;
    points = realloc(points, sizeof *points * n * d);
    order = realloc(order, sizeof *order * n);
    for (int i = 0; i < n * d; i++) points[i] = given[i];
    for (int i = 0; i < n; i++) order[i] = i;
    return build(0, n);
}

static void release(Node *node) {
    if (node->left) release(node->left), release(node->right);
    free(node);
}

static int is_worse(Hit a, Hit b) { return a.square > b.square || (a.square == b.square && a.index > b.index); }

static void replace_top(Hit hit) {
    int at = 0;
    for (int child = 1; child < size; at = child, child = 2 * at + 1) {
        if (child + 1 < size && is_worse(heap[child + 1], heap[child])) child++;
        if (!is_worse(heap[child], hit)) break;
        heap[at] = heap[child];
    }
    heap[at] = hit;
}

static void offer(Hit hit) {
    if (size < k) {
        int at = size++;
        for (; at && is_worse(hit, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
        heap[at] = hit;
    } else if (is_worse(heap[0], hit)) {
        replace_top(hit);
    }
}

static void visit(const Node *node, const double *q) {
    if (size == k && square_to_box(node, q) > heap[0].square) return;
    if (!node->left) {
        for (int i = node->first; i < node->last; i++) offer((Hit){square_between(points + order[i] * d, q), order[i]});
        return;
    }
    int is_left_nearer = square_to_box(node->left, q) <= square_to_box(node->right, q);
    visit(is_left_nearer ? node->left : node->right, q);
    visit(is_left_nearer ? node->right : node->left, q);
}

/* Fills m rows of `wanted` indices and distances, padded with -1 and infinity. */
void nearest(const double *given, int n, const double *queries, int m, int dimension, int wanted, Index *indices,
             double *distances) {
    Node *root = plant(given, n, dimension);
    k = wanted;
    heap = realloc(heap, sizeof *heap * k);
    for (int row = 0; row < m; row++, indices += wanted, distances += wanted) {
        for (int rank = 0; rank < wanted; rank++) indices[rank] = -1, distances[rank] = INFINITY;
        size = 0;
        visit(root, queries + row * d);
        while (size) {
            indices[size - 1] = heap[0].index, distances[size - 1] = sqrt(heap[0].square);
            size--;
            replace_top(heap[size]);
        }
    }
    release(root);
}

static void collect(const Node *node, const double *q, double limit, char *inside) {
    if (square_to_box(node, q) > limit) return;
    if (node->left) {
        collect(node->left, q, limit, inside), collect(node->right, q, limit, inside);
        return;
    }
    for (int i = node->first; i < node->last; i++) inside[order[i]] = square_between(points + order[i] * d, q) <= limit;
}

/* Marks the points in each closed ball, in m rows of n zeros. */
void balls(const double *given, int n, const double *queries, int m, int dimension, double radius, char *inside) {
    Node *tree = plant(given, n, dimension);
    for (int row = 0; row < m; row++) collect(tree, queries + row * d, radius * radius, inside + row * n);
    release(tree);
}
