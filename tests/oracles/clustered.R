# The default method a second time, from docs/methods.md, with whole covariance matrices and no shortcuts.
suppressMessages({library(clubSandwich); library(jsonlite)})
d <- read.csv("clustered.csv", stringsAsFactors = TRUE)
d$call <- factor(as.integer(sub("s", "", d$speaker)) %% 8)
y <- d$errors
out <- list()

make_dummies <- function(f) { f <- factor(f); sapply(levels(f), function(level) as.numeric(f == level)) }
intersect_groups <- function(a, b) factor(paste(a, b))
compute_trace <- function(A) sum(diag(A))

fit_poisson <- function(X) {
  fit <- glm(y ~ 0 + X + offset(log(d$length)), poisson, control = list(epsilon = 1e-15, maxit = 100))
  list(beta = unname(coef(fit)), mu = unname(fitted(fit)))
}

estimate_dispersion <- function(mu, group) {
  expected <- ave(mu, group, FUN = sum)
  (sum((y - mu * ave(y, group, FUN = sum) / expected)^2) + 2) / (sum(mu - mu^2 / expected) + 1)
}

# The covariance of row influences by a crossing grouping, and by its intersections with the first.
cross_influence <- function(influence, group, other) {
  sums <- rowsum(influence, other)
  size <- rowsum(d$length, other); df <- sum(size)^2 / sum(size^2) - 1
  list(by_clusters = crossprod(sums) * (df + 1) / df, df = df,
       by_cells = crossprod(rowsum(influence, intersect_groups(group, other))))
}

# Adjusted means, and the half width of any contrast of their logarithms.
estimate_means <- function(f, others, groupings, are_crossed) {
  k <- nlevels(f); X <- cbind(make_dummies(f), others); fit <- fit_poisson(X); mu <- fit$mu
  mix <- c(d$length * exp(others %*% fit$beta[-(1:k)]))
  gradient <- cbind(diag(k), matrix(colSums(mix * others) / sum(mix), k, ncol(others), byrow = TRUE))
  bread <- solve(crossprod(X, mu * X))
  compute_half_width <- function(contrast) max(sapply(seq_along(groupings), function(index) {
    group <- groupings[[index]]; loading <- c(X %*% bread %*% t(gradient) %*% contrast)
    weight <- c(rowsum(mu, group)); totals <- rowsum(mu * X, group); residual <- c(rowsum(y - mu, group))
    unabsorbed <- 1 - pmin(rowSums((totals %*% bread) * totals) / weight, 0.9)
    phi <- estimate_dispersion(mu, group); moment_weight <- weight / (weight + median(weight))^3
    information <- moment_weight * weight^2
    tau <- max(sum(moment_weight * (residual^2 - phi * weight * unabsorbed)) / sum(information * unabsorbed), 0)
    V <- diag(max(phi, 1) * mu) + tau * outer(group, group, "==") * outer(mu, mu)
    variance <- max(c(loading %*% V %*% loading), sum((rowsum(loading * (y - mu), group) / unabsorbed)^2))
    if (are_crossed) {
      crossing <- cross_influence(loading * (y - mu), group, groupings[[3 - index]])
      variance <- variance + max(crossing$by_clusters - crossing$by_cells, 0)
    }
    qt(0.975, sum(information) * sum(information * unabsorbed) / sum(information^2)) * sqrt(variance)
  }))
  log_mean <- fit$beta[1:k] + log(sum(mix) / sum(d$length))
  half_width <- apply(diag(k), 1, compute_half_width)
  list(level = levels(f), mean = exp(log_mean), low = exp(log_mean - half_width), high = exp(log_mean + half_width),
       pair_half_width = compute_half_width(c(1, -1, rep(0, k - 2))))
}

# `nested` lists the groupings from the finest. Returns the factor's F test, and the test of its first two levels.
run_mixed_test <- function(f, others, nested, crossing = NULL) {
  k <- nlevels(f); X <- cbind(make_dummies(f), others); fit <- fit_poisson(X); mu <- fit$mu
  cell <- intersect_groups(nested[[1]], f); is_split <- nlevels(cell) > nlevels(nested[[1]])
  first_row <- match(levels(cell), cell)
  layers <- lapply(c(if (is_split) list(cell), nested), function(group) factor(group[first_row]))
  depth <- length(layers); top <- layers[[depth]]; row_top <- top[cell]
  expected <- c(rowsum(mu, cell)); ratio <- c(rowsum(y, cell)) / expected; phi <- estimate_dispersion(mu, cell)
  cell_x <- rowsum(mu * X, cell) / expected
  row_x <- X - cell_x[cell, ]; row_mu <- mu * ratio[cell]; row_information <- crossprod(row_x, row_mu * row_x) / phi

  transform_ratios <- function(total) {
    sampling <- phi / expected
    p <- 1 - 0.9 * total / (total + pmax(sampling, 5 * total / expected))
    z <- (exp(p * (1 - p) * (total + log1p(sampling)) / 2) * ratio^p - 1) / p
    pmax(pmin(z, 5 * sqrt(total + sampling)), -5 * sqrt(total + sampling))
  }
  # The precision of the cells when the layers above `index` are fixed effects. Strata are differences of these.
  absorb_above <- function(variances, index) {
    if (index == 0) return(0)
    V <- diag(phi / expected)
    for (layer in 1:index) V <- V + variances[layer] * outer(layers[[layer]], layers[[layer]], "==")
    W <- solve(V)
    if (index == depth) return(W)
    Z <- make_dummies(layers[[index + 1]])
    W - W %*% Z %*% solve(t(Z) %*% W %*% Z, t(Z) %*% W)
  }
  build_stratum <- function(variances, index) absorb_above(variances, index) - absorb_above(variances, index - 1)
  count_dimensions <- function(index, rows = TRUE) {
    length(unique(layers[[index]][rows])) - if (index < depth) length(unique(layers[[index + 1]][rows])) else 0
  }
  solve_gls <- function(variances, z) {
    W <- absorb_above(variances, depth); strata <- lapply(1:depth, function(index) build_stratum(variances, index))
    C <- solve(row_information + t(cell_x) %*% W %*% cell_x)
    shift <- c(C %*% (t(row_x) %*% (y - row_mu) / phi + t(cell_x) %*% W %*% z))
    dfs <- sapply(1:depth, function(index) count_dimensions(index) - compute_trace(C %*% t(cell_x) %*% strata[[index]] %*% cell_x))
    list(W = W, strata = strata, C = C, shift = shift, residual = c(z - cell_x %*% shift), dfs = dfs)
  }

  variances <- rep(0.2 / depth, depth)
  for (round in 1:2) {
    z <- transform_ratios(sum(variances)); s <- solve_gls(variances, z)
    for (index in 1:depth) {
      compute_excess <- function(v) c(s$residual %*% build_stratum(replace(variances, index, v), index) %*% s$residual) - s$dfs[index]
      variances[index] <- if (compute_excess(0) > 0) uniroot(compute_excess, c(0, 20), tol = 1e-15)$root else 0
    }
    for (index in rev(seq_len(depth - 1))) {
      transferred <- variances[index + 1] * 2 / (2 + s$dfs[index])
      variances[index + 0:1] <- variances[index + 0:1] + c(transferred, -transferred)
    }
  }
  s <- solve_gls(variances, z); beta <- fit$beta + s$shift
  row_residual <- c(y - row_mu - row_mu * row_x %*% s$shift)

  # Each cluster's score and information along the columns of D, with HC2's correction in each stratum.
  sum_clusters <- function(D) {
    loading <- cell_x %*% D; scores <- 0; information <- 0; absorbed <- 0
    add_part <- function(score, h, leverage) {
      leverage <- pmin(leverage, 0.9)
      scores <<- scores + score / sqrt(1 - leverage); information <<- information + h; absorbed <<- absorbed + h * leverage
    }
    for (index in 1:depth) {
      P <- s$strata[[index]]
      dimensions <- pmax(sapply(levels(top), function(g) count_dimensions(index, top == g)), 1)
      leverage <- c(rowsum(rowSums((P %*% cell_x %*% s$C) * cell_x), top)) / dimensions
      add_part(rowsum((P %*% loading) * s$residual, top), rowsum((P %*% loading) * loading, top), leverage)
    }
    h <- rowsum((row_x %*% D)^2 * row_mu / phi, row_top)
    add_part(rowsum(row_x %*% D * row_residual / phi, row_top), h, rowSums(h) / (sum(h) + sum(information)))
    list(scores = scores, information = information, absorbed = absorbed)
  }
  compute_sandwich_df <- function(h, absorbed) sum(h) * (sum(h) - sum(absorbed)) / sum(h^2)
  blend_variances <- function(D, scores, sandwich_df, dimensions) {
    reduce <- function(A) compute_trace(A) / ncol(D)
    loading <- cell_x %*% D; row_part <- reduce(t(D) %*% row_information %*% D)
    parts <- sapply(s$strata, function(P) reduce(t(loading) %*% P %*% loading)); total <- row_part + sum(parts)
    pooled <- row_part + sum(parts * sapply(s$strata, function(P) s$residual %*% P %*% s$residual) / s$dfs)
    priors <- c(rep(1, depth - 1), 15); if (is_split) priors[1] <- 0
    w <- (row_part + sum(parts * sandwich_df / (sandwich_df + priors))) / total
    variance <- w * reduce(crossprod(scores)) + (1 - w) * pooled
    uncertainty <- variance^2 * (w^2 / sandwich_df + (1 - w^2) * sum((parts / total)^2 / s$dfs))
    if (!is.null(crossing)) {
      influence <- (s$W %*% loading / expected)[cell, , drop = FALSE] * (s$residual[cell] * mu + row_residual) + row_x %*% D * row_residual / phi
      crossed <- cross_influence(influence, row_top, crossing); df <- crossed$df * dimensions
      excess <- reduce(crossed$by_clusters - crossed$by_cells)
      added <- if (excess > 0) max(excess - 0.5 * reduce(crossed$by_cells)^2 / df / excess, 0) else 0
      variance <- variance + added; uncertainty <- uncertainty + added * reduce(crossed$by_clusters) / df
    }
    list(variance = variance, df = variance^2 / uncertainty,
         floor = reduce(crossprod(s$W %*% loading / sqrt(expected))) + row_part / phi)
  }

  L <- cbind(1, -diag(k - 1), matrix(0, k - 1, ncol(others)))
  root <- solve(chol(L %*% s$C %*% t(L))); D <- s$C %*% t(L) %*% root; q <- k - 1
  clusters <- sum_clusters(D); products <- tcrossprod(clusters$scores); is_other <- !diag(nrow(products))
  dimensions <- min(max(sum(outer(diag(products), diag(products))[is_other]) / sum(products[is_other]^2), 1), q)
  sandwich_df <- compute_sandwich_df(rowSums(clusters$information), rowSums(clusters$absorbed)) *
    min(max(nlevels(cell) / nlevels(top) - 1, 1), dimensions)
  v <- blend_variances(D, clusters$scores, sandwich_df, dimensions); mean_square <- sum((t(root) %*% L %*% beta)^2) / q
  p <- max(pf(mean_square / v$variance, dimensions, v$df, lower.tail = FALSE), pchisq(q * mean_square / v$floor, q, lower.tail = FALSE))

  mix <- c(d$length * exp(others %*% fit$beta[-(1:k)]))
  by_level <- sum_clusters(s$C %*% rbind(diag(k), matrix(colSums(mix * others) / sum(mix), ncol(others), k)))
  level_df <- sapply(1:2, function(j) compute_sandwich_df(by_level$information[, j], by_level$absorbed[, j]))
  level_variance <- colSums(by_level$information)[1:2]; D <- s$C %*% L[1, ]; loading <- cell_x %*% D
  between <- c(t(loading) %*% s$strata[[depth]] %*% loading / (L[1, ] %*% D))
  pair_df <- between * sum(level_variance)^2 / sum(level_variance^2 / level_df) + (1 - between) * min(level_df)
  pair <- blend_variances(D, by_level$scores[, 1] - by_level$scores[, 2], pair_df, 1); value <- beta[1] - beta[2]
  list(statistic = mean_square / v$variance, p = p, variances = variances, pair_value = value,
       pair_p = 2 * max(pt(-abs(value) / sqrt(pair$variance), pair$df), pnorm(-abs(value) / sqrt(pair$floor))),
       pair_test_half_width = max(qt(0.975, pair$df) * sqrt(pair$variance), qnorm(0.975) * sqrt(pair$floor)))
}

accent <- make_dummies(d$accent)[, -1, drop = FALSE]; room <- make_dummies(d$room)[, -1]
out$accent <- c(run_mixed_test(d$accent, room, list(d$speaker)), estimate_means(d$accent, room, list(d$speaker), FALSE))
out$room <- c(run_mixed_test(d$room, accent, list(d$speaker)), estimate_means(d$room, accent, list(d$speaker), FALSE))
# Speakers within calls, three of which mix the accents.
in_calls <- list(d$speaker, d$call)
out$accent_in_calls <- c(run_mixed_test(d$accent, room, in_calls), estimate_means(d$accent, room, in_calls, FALSE))
out$room_in_calls <- c(run_mixed_test(d$room, accent, in_calls), estimate_means(d$room, accent, in_calls, FALSE))
# With shared sentences: a label on the sentences, clustered by them and crossed by the speakers.
out$topic <- c(run_mixed_test(d$topic, room, list(d$sentence), d$speaker), estimate_means(d$topic, room, list(d$speaker, d$sentence), TRUE))

# Rates and differences. clubSandwich's CR3 is the leave-one-out jackknife, but for the factor (G - 1) / G.
run_jackknife <- function(counts, group) {
  fit <- lm(counts / d$length ~ 1, weights = d$length); G <- length(unique(group))
  size <- rowsum(d$length, group)
  list(value = unname(coef(fit)), variance = vcovCR(fit, group, type = "CR3")[1] * (G - 1) / G, df = sum(size)^2 / sum(size^2) - 1)
}
rate <- run_jackknife(y, d$speaker)
lowest_without_one <- min((sum(y) - rowsum(y, d$speaker)) / (sum(d$length) - rowsum(d$length, d$speaker)))
out$rate <- rate$value * exp(c(-1, 1) * qt(0.975, rate$df) * sqrt(rate$variance) / rate$value) *
  c(1, 1 + 0.75 * (1 - lowest_without_one / rate$value))

compute_limits <- function(e) e$value + c(-1, 1) * qt(0.975, e$df) * sqrt(e$variance)
# Every arrangement of signs. pifa enumerates the largest ten only, so the two agree approximately.
flip_signs <- function(differences) {
  sums <- as.matrix(expand.grid(rep(list(c(-1, 1)), length(differences)))) %*% differences
  mean(abs(sums) > abs(sum(differences))) + mean(abs(sums) == abs(sum(differences))) * c(0, 1)
}
ways <- lapply(list(d$speaker, d$sentence, paste(d$speaker, d$sentence)), function(group) run_jackknife(y - d$other, group))
flip_p <- mean(flip_signs(c(rowsum(y - d$other, d$speaker))))
out$difference <- list(limits = compute_limits(ways[[1]]), p = flip_p)
stopifnot(ways[[3]]$variance < min(ways[[1]]$variance, ways[[2]]$variance))
# There are fewer sentences than speakers, so the signs are flipped by sentence.
sentences <- ways[[2]]; speakers <- ways[[1]]; excess <- speakers$variance - ways[[3]]$variance
added <- max(excess - 0.5 * ways[[3]]$variance^2 / speakers$df / excess, 0); variance <- sentences$variance + added
df <- min(variance^2 / (sentences$variance^2 / sentences$df + added * speakers$variance / speakers$df), sentences$df)
sentence_p <- mean(flip_signs(c(rowsum(y - d$other, d$sentence))))
out$two_way_difference <- list(
  limits = compute_limits(list(value = sentences$value, variance = sentences$variance + excess, df = min(speakers$df, sentences$df))),
  p = 2 * pt(qt(sentence_p / 2, sentences$df) * sqrt(sentences$variance / variance), df)
)
grid <- subset(read.csv("grid.csv"), test == "w")
out$nine_speakers <- flip_signs(grid$errors[grid$train == "a"] - grid$errors[grid$train == "b"])

out$tukey <- lapply(list(c(3.5, 3, 5), c(4.6, 12, 950), c(5, 40, 20)), function(a) c(a, ptukey(a[1], a[2], a[3], lower.tail = FALSE)))
write_json(out, "clustered.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
