// 3x3 matrices that lead from places in one picture to places in another.

export const product = (...matrices) =>
  matrices.reduce((first, second) => first.map((row) => row.map((_, j) => row.reduce((sum, value, k) => sum + value * second[k][j], 0))));

// The inverse up to a factor, which makes no difference to a homography.
export function inverse(matrix) {
  const at = (i, j) => matrix[i % 3][j % 3];
  return matrix.map((row, i) => row.map((_, j) => at(j + 1, i + 1) * at(j + 2, i + 2) - at(j + 1, i + 2) * at(j + 2, i + 1)));
}

export function apply(matrix, [x, y]) {
  const [across, down, divisor] = matrix.map((row) => row[0] * x + row[1] * y + row[2]);
  return [across / divisor, down / divisor];
}

// From the square of -1 to 1, onto a rectangle.
export const onto = ([x, y, width, height]) => [[width / 2, 0, x + width / 2], [0, height / 2, y + height / 2], [0, 0, 1]];

// The affine transform, since a canvas has no perspective, that agrees with `matrix` at three corners of an area.
export function flattened(matrix, [x, y, width, height]) {
  const back = inverse(matrix);
  const [origin, across, down] = [[x, y], [x + width, y], [x, y + height]].map((corner) => apply(back, corner));
  const sides = [0, 1].map((axis) => [across[axis] - origin[axis], down[axis] - origin[axis], origin[axis]]);
  const [[a, c, e], [b, d, f], [, , divisor]] = product([[width, 0, x], [0, height, y], [0, 0, 1]], inverse([...sides, [0, 0, 1]]));
  return [a, b, c, d, e, f].map((value) => value / divisor);
}
