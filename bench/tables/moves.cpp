// The views, and the ops that move elements.
#include "tables/table.hpp"

using namespace table;
using namespace tensor::indexing;

namespace {

// clang-format off
void add_views() {
  family = "views";
  ADD("view/slice", "a[1:-1]", "", a.slice(0, 1, -1));
  ADD("view/narrow", "a.narrow(1, 1, 2)", "", a.narrow(1, 1, 2));
  ADD("view/select", "a.select(1, 2)", "", a.select(1, 2));
  ADD("view/index", "c[0, None, ::2]", "", (c.index({0, None, Slice(None, None, 2)})));
  ADD("view/t", "a.t()", "", a.t());
  ADD("view/permute", "c.permute(2, 0, 1)", "", (c.permute({2, 0, 1})));
  ADD("view/movedim", "c.movedim(0, -1)", "", c.movedim(0, -1));
  ADD("view/unsqueeze", "a.unsqueeze(1)", "", a.unsqueeze(1));
  ADD("view/squeeze", "c.squeeze(0)", "", c.squeeze(0));
  ADD("view/expand", "a.expand(2, -1, -1)", "", (a.expand({2, -1, -1})));
  ADD("view/view", "a.view(-1, 4)", "", (a.view({-1, 4})));
  ADD("view/reshape", "a.reshape(4, -1)", "", (a.reshape({4, -1})));
  ADD("view/flatten", "c.flatten(1)", "", c.flatten(1));
  ADD("view/unflatten", "a.unflatten(1, (3, -1))", "", (a.unflatten(1, {3, -1})));
  ADD("view/diagonal", "a.diagonal(1)", "", a.diagonal(1));
  ADD("view/unfold", "a.unfold(1, 3, 2)", "", a.unfold(1, 3, 2));
  ADD("view/as_strided", "a.as_strided((2, 2), (1, 2))", "", (a.as_strided({2, 2}, {1, 2})));
  ADD("view/view_dtype", "a.view(lib.int32)", "", a.view(kInt32));
  ADD("view/chunk", "a.chunk(3)[1]", "", Tensor(a.chunk(3)[1]));
}

void add_shapes() {
  family = "shape";
  ADD("cat/first", "lib.cat([a, b]); lib.cat([a, b], out=o)", "np.concatenate([a, b]); np.concatenate([a, b], out=o)", (cat({a, b})), INTO(cat_out(o, {a, b})));
  ADD("cat/last", "lib.cat([a, b], 1); lib.cat([a, b], 1, out=o)", "np.concatenate([a, b], 1); np.concatenate([a, b], 1, out=o)", (cat({a, b}, 1)), INTO(cat_out(o, {a, b}, 1)));
  ADD("cat/narrow", "lib.cat([p, p], 1); lib.cat([p, p], 1, out=o)", "np.concatenate([p, p], 1); np.concatenate([p, p], 1, out=o)", (cat({p, p}, 1)), INTO(cat_out(o, {p, p}, 1)));
  ADD("stack/last", "lib.stack([a, b], 2); lib.stack([a, b], 2, out=o)", "np.stack([a, b], 2); np.stack([a, b], 2, out=o)", (stack({a, b}, 2)), INTO(stack_out(o, {a, b}, 2)));
  ADD("flip/first", "a.flip(0)", "a[::-1].copy(); np.copyto(o, a[::-1])", a.flip(0), INTO(o.copy_(a.slice(0, {}, {}, -1))));
  ADD("flip/last", "a.flip(1)", "a[:, ::-1].copy(); np.copyto(o, a[:, ::-1])", a.flip(1), INTO(o.copy_(a.slice(1, {}, {}, -1))));
  ADD("flip/pixels", "image.flip(1)", "image[:, ::-1].copy()", image.flip(1));
  ADD("roll/first", "a.roll(5, 0)", "np.roll(a, 5, 0)", a.roll(5, 0));
  ADD("roll/last", "a.roll(5, 1)", "np.roll(a, 5, 1)", a.roll(5, 1));
  ADD("pad/first", "F.pad(a, (0, 0, 2, 3))", "np.pad(a, ((2, 3), (0, 0)))", (pad(a, {0, 0, 2, 3})));
  ADD("pad/last", "F.pad(a, (2, 3))", "np.pad(a, ((0, 0), (2, 3)))", (pad(a, {2, 3})));
  ADD("pad/reflect", "F.pad(planes, (2, 2, 2, 2), 'reflect')", "np.pad(planes, ((0, 0), (2, 2), (2, 2)), 'reflect')", (pad(planes, {2, 2, 2, 2}, PadMode::Reflect)));
  ADD("contiguous/t", "a.t().contiguous(); o.copy_(a.t())", "a.T.copy(); np.copyto(o, a.T)", a.t().contiguous(), INTO(o.copy_(a.t())));
  ADD("contiguous/outer", "c.transpose(0, 1).contiguous(); o.copy_(c.transpose(0, 1))", "c.swapaxes(0, 1).copy(); np.copyto(o, c.swapaxes(0, 1))", c.transpose(0, 1).contiguous(), INTO(o.copy_(c.transpose(0, 1))));
  ADD("contiguous/to-planes", "image.movedim(2, 0).contiguous(); o.copy_(image.movedim(2, 0))", "image.transpose(2, 0, 1).copy(); np.copyto(o, image.transpose(2, 0, 1))", image.movedim(2, 0).contiguous(), INTO(o.copy_(image.movedim(2, 0))));
  ADD("contiguous/to-pixels", "planes.movedim(0, 2).contiguous(); o.copy_(planes.movedim(0, 2))", "planes.transpose(1, 2, 0).copy(); np.copyto(o, planes.transpose(1, 2, 0))", planes.movedim(0, 2).contiguous(), INTO(o.copy_(planes.movedim(0, 2))));
  ADD("contiguous/step", "a[:, ::2].contiguous(); o.copy_(a[:, ::2])", "a[:, ::2].copy(); np.copyto(o, a[:, ::2])", (a.slice(1, {}, {}, 2).contiguous()), INTO(o.copy_(a.slice(1, {}, {}, 2))));
  ADD("repeat/last", "a.repeat(1, 2)", "np.tile(a, (1, 2))", (a.repeat({1, 2})));
  ADD("repeat_interleave/last", "a.repeat_interleave(2, 1)", "a.repeat(2, 1)", a.repeat_interleave(2, 1));
  ADD("tril/square", "a.tril(); lib.tril(a, out=o)", "np.tril(a)", a.tril(), INTO(tril_out(o, a)));
  ADD("slice_scatter/last", "a.slice_scatter(b[:, 1:3], 1, 1, 3)", "", a.slice_scatter(b.slice(1, 1, 3), 1, 1, 3));
}

void add_indexing() {
  family = "indexing";
  ADD("index_select/first", "a.index_select(0, i); lib.index_select(a, 0, i, out=o)", "a.take(i, 0); a.take(i, 0, o, 'clip')", a.index_select(0, i), INTO(index_select_out(o, a, 0, i)));
  ADD("index_select/last", "a.index_select(1, i); lib.index_select(a, 1, i, out=o)", "a.take(i, 1); a.take(i, 1, o, 'clip')", a.index_select(1, i), INTO(index_select_out(o, a, 1, i)));
  ADD("index_select/points", "p.index_select(0, rows); lib.index_select(p, 0, rows, out=o)", "p.take(rows, 0); p.take(rows, 0, o, 'clip')", p.index_select(0, rows), INTO(index_select_out(o, p, 0, rows)));
  ADD("gather/first", "a.gather(0, j); lib.gather(a, 0, j, out=o)", "np.take_along_axis(a, j, 0)", a.gather(0, j), INTO(gather_out(o, a, 0, j)));
  ADD("gather/last", "a.gather(1, j); lib.gather(a, 1, j, out=o)", "np.take_along_axis(a, j, 1)", a.gather(1, j), INTO(gather_out(o, a, 1, j)));
  ADD("take/flat", "v.take(k); lib.take(v, k, out=o)", "v.take(k); v.take(k, 0, o, 'clip')", v.take(k), INTO(take_out(o, v, k)));
  ADD("index/pairs", "a[j, i]", "a[j, i]", (a.index({j, i})));
  ADD("scatter/first", "a.scatter(0, j, b); o.scatter_(0, j, b)", "; np.put_along_axis(o, j, b, 0)", a.scatter(0, j, b), INTO(o.scatter_(0, j, b)));
  ADD("scatter/last", "a.scatter(1, j, b); o.scatter_(1, j, b)", "; np.put_along_axis(o, j, b, 1)", a.scatter(1, j, b), INTO(o.scatter_(1, j, b)));
  ADD("scatter_add/first", "a.scatter_add(0, j, b); o.scatter_add_(0, j, b)", "", a.scatter_add(0, j, b), INTO(o.scatter_add_(0, j, b)));
  ADD("scatter_add/last", "a.scatter_add(1, j, b); o.scatter_add_(1, j, b)", "", a.scatter_add(1, j, b), INTO(o.scatter_add_(1, j, b)));
  ADD("scatter_add/flat", "v.scatter_add(0, k, v); o.scatter_add_(0, k, v)", "; np.add.at(o, k, v)", v.scatter_add(0, k, v), INTO(o.scatter_add_(0, k, v)));
  ADD("scatter_add/bins", "a[0].scatter_add(0, j.view(-1), v); o.scatter_add_(0, j.view(-1), v)", "; np.add.at(o, j.ravel(), v)", a[0].scatter_add(0, j.flatten(), v), INTO(o.scatter_add_(0, j.flatten(), v)));
  ADD("index_add/first", "a.index_add(0, i, b); o.index_add_(0, i, b)", "", a.index_add(0, i, b), INTO(o.index_add_(0, i, b)));
  ADD("index_add/last", "a.index_add(1, i, b); o.index_add_(1, i, b)", "", a.index_add(1, i, b), INTO(o.index_add_(1, i, b)));
  ADD("mask/half", "a[m]; lib.masked_select(a, m, out=o)", "a[m]; v.compress(m.ravel(), out=o)", a[m], INTO(masked_select_out(o, a, m)));
  ADD("mask/few", "a[few]", "a[few]", a[few]);
  ADD("mask/first", "a[lines]", "a[lines]; a.compress(lines, 0, o)", a[lines]);
  ADD("mask/last", "a[:, lines]", "a[:, lines]; a.compress(lines, 1, o)", (a.index({Slice(), lines})));
  ADD("masked_scatter/half", "a.masked_scatter(m, b); o.masked_scatter_(m, b)", "; np.place(o, m, b)", a.masked_scatter(m, b), INTO(o.masked_scatter_(m, b)));
  ADD("nonzero/half", "m.nonzero(); lib.nonzero(m, out=o)", "; m.nonzero()", m.nonzero(), INTO(nonzero_out(o, m)));
  ADD("nonzero/few", "few.nonzero(); lib.nonzero(few, out=o)", "; few.nonzero()", few.nonzero(), INTO(nonzero_out(o, few)));
  ADD("nonzero/flat", "m.view(-1).nonzero()", "np.flatnonzero(m)", m.flatten().nonzero());
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_views();
  add_shapes();
  add_indexing();
  return run_main(argc > 1);
}
