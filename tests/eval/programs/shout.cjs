module.exports = (text, ending) => text.toUpperCase() + ending;
