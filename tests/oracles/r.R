suppressMessages({library(car); library(emmeans); library(jsonlite)})
options(contrasts = c("contr.sum", "contr.poly"))
d <- read.csv("utterances.csv", stringsAsFactors = TRUE)
out <- list()

table <- Anova(lm(value ~ accent * room, d), type = 3)[2:4, ]
cell <- interaction(d$accent, d$room)
out$classic <- list(
  ss = table$`Sum Sq`, f = table$`F value`, p = table$`Pr(>F)`,
  shapiro = sort(unname(tapply(d$value, cell, function(x) shapiro.test(x)$p.value))),
  levene = anova(lm((d$value - ave(d$value, cell))^2 ~ cell))$`Pr(>F)`[1]
)

summarize_means <- function(formula, data, factor) {
  means <- suppressMessages(summary(emmeans(lm(formula, data), factor)))
  list(mean = means$emmean, low = means$lower.CL, high = means$upper.CL)
}
incomplete <- subset(d, !(accent == "south" & room == "car"))
out$least_squares_means <- list(
  additive = summarize_means(value ~ accent + room, d, "room"),
  interaction = summarize_means(value ~ accent * room, d, "room"),
  empty_cell = summarize_means(value ~ accent + room, incomplete, "room")$mean
)
out$empty_cell_p <- Anova(lm(value ~ accent * room, incomplete), type = 2)$`Pr(>F)`[1:3]

fit <- glm(errors ~ accent + room + offset(log(length)), quasipoisson, d, control = list(epsilon = 1e-14))
margin <- function(level) sum(predict(fit, transform(d, room = level), type = "response")) / sum(d$length)
out$adjusted_means <- sapply(levels(d$room), margin, simplify = FALSE)

out$holm <- p.adjust(c(0.01, 0.04, 0.03, 0.005, 0.7), "holm")
out$power <- power.t.test(n = 20, sd = 0.5, power = 0.8, strict = TRUE, tol = 1e-10)$delta

g <- read.csv("grid.csv", stringsAsFactors = TRUE)
g$rate <- g$errors / g$length
table <- anova(lm(rate ~ train * test, g))[1:3, ]
out$grid <- list(ss = table$`Sum Sq`, f = table$`F value`, p = table$`Pr(>F)`)
wide <- matrix(g$rate, nrow = 9, byrow = TRUE)
within <- expand.grid(test = levels(g$test), train = levels(g$train))
blocks <- suppressWarnings(summary(Anova(lm(wide ~ 1), idata = within, idesign = ~ train * test, type = 3), multivariate = FALSE))
out$blocks <- list(
  f = unname(blocks$univariate.tests[2:4, "F value"]),
  epsilon = unname(blocks$pval.adjustments[, "GG eps"]), p = unname(blocks$pval.adjustments[, "Pr(>F[GG])"])
)
# The speakers' numbers stand for runs: a split plot, with the trained model as the whole plot.
g$model <- interaction(g$train, g$speaker)
out$split_plot <- as.list(summary(aov(rate ~ train * test + Error(model), g))[[1]][[1]][1, c("F value", "Pr(>F)")])
a <- subset(g, test == "w")
out$paired <- t.test(a$rate[a$train == "a"], a$rate[a$train == "b"], paired = TRUE)$conf.int

write_json(out, "r.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
