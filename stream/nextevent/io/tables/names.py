"""What a column's name proposes that it holds.

A name only proposes: roles.py confirms or refutes. The usual names come first, in their order, and
then any that is made of a word for the thing and perhaps a word such as "id" or "number". Case,
accents and separators never matter.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

LISTS = "items products itemlist productlist itemids productids skus"
TURN = "Turn among the orders"
"""The name that a join gives to a column that puts orders without times in order."""
# Likeliest first, as `plain` writes them.
_USUAL = {
    "subject": """subject subjectid usubjid personid customerid customer userid user householdid
        householdkey household patientid patient membernumber memberid member clientid client
        customernumber customerno custid shopperid accountid email customeremail billingemail
        emailaddress patientunitstayid caseconceptname""",
    "basket": """basket basketid orderid order cartid cart invoiceno invoice invoiceid
        invoicenumber transactionid transaction transactionno ordernumber orderno billno receiptid
        receipt receiptno ticketid tid visitid visit visitoccurrenceid encounterid encounter hadmid
        sessionid""",
    "item": f"""item itemid productid product sku stockcode productcode itemcode articleid article
        variantid productname itemname itemdescription lineitemname lineitemsku conditionconceptid
        drugconceptid procedureconceptid aedecod mhdecod cmdecod aeterm mhterm cmtrt event
        eventcode code icdcode diagnosis drug symptom description productdescription {LISTS}""",
    "time": """timestamp datetime invoicedate orderdate createdat transactiontimestamp eventtime
        transactiondate purchasedate orderedat datecreated tdat conditionstartdate
        drugexposurestartdate proceduredate aestdtc mhstdtc cmstdtc starttime startdate start
        visitdate eventdate date day time""",
    "clock": "time ordertime invoicetime transactiontime transtime uhrzeit heure hora ora tijd",
    "position": "position addtocartorder linenumber lineno line sequence seq seqnum",
    "quantity": """quantity qty lineitemquantity itemquantity units productqty productquantity
        qtyordered quantityordered orderqty orderquantity qtysold quantitysold unitssold
        quantitypurchased menge anzahl quantite qte cantidad unidades uds quantidade qtd qtde
        quantita qta aantal antal ilosc количество 数量""",
    "name": "name itemname eventname conceptname display label description longtitle",
    "store": "store storeid storecode storeno storenumber storename branch branchid filiale",
    "turn": "turnamongtheorders",
    "category": "category eventtype type domainid domain kind",
}
# Words for the thing itself, likeliest first.
_THINGS = {
    "subject": """customer cust user client member shopper buyer visitor household patient loyalty
        loyaltycard kunde kunden cliente klant klient kund usuario utilisateur paciente case email
        contact kd mrn pat person participant beneficiary bene
        клиент покупатель 客户 用户 会员 顧客 고객""",
    "basket": """order salesorder invoice transaction trans txn trx receipt basket cart ticket bill
        sale purchase check bestell bestellung auftrag auftrags rechnung rechnungs beleg bon
        kassenbon commande facture panier pedido factura venta venda compra ordine scontrino
        bestelling zamowienia paragon paragonu document doc documento session usersession
        admission stay icustay claim clm заказ заказа чек чека 订单 注文 伝票 주문""",
    "item": """sku product prod item article menuitem variant stock goods asin upc ean gtin barcode
        plu isbn material artikel produkt produktu produit producto produto prodotto articulo
        articolo art vare towar towaru movie book track dish listing activity task
        treatment medication procedure diagnosis diagnose drug
        товар товара артикул номенклатура 商品 产品 상품""",
    "time": "date datum fecha data timestamp time дата 日期 时间 日付",
}
# Alone, these are as often amounts, and so are plurals such as "orders".
_VAGUE = """sale purchase bill check trans venta venda compra stock case art contact doc document
    admission stay claim listing variant"""
_IDS = """id key no nr nbr num number nummer numero code cod codigo codice kod ref reference sku
    uuid n номер код 编号 号 编码 番号 コド 번호"""
_LABELS = """name title desc description string bezeichnung libelle nom nome nombre naam nazwa
    名称 名 명"""
_LINKS = "(?:de|du|del|do|da|di)?"
_CODE = re.compile(
    r"""(?P<which>primary|principal|main|secondary|other|admit(?:ting)?)?(?:icd(?:9|10)?(?:cm)?)?
    (?: (?P<procedure>proc(?:edure)?|prcdr|cpt4?|hcpcs|opcs4?|pcs)
      | (?P<medication>drug|med(?:ication|icine)?|ndc|rxnorm|atc)
      | (?P<condition>diag(?:nos[ie]s)?|dgns|dx|condition|icd(?:9|10)?(?:cm)?) )
    s?(?P<before>\d{0,2})(?:code|cd|id|(?P<label>name|desc|description|string))?s?(?P<after>\d{0,2})""",
    re.VERBOSE,
)
_LINE_KEY = re.compile(r".*(line|order)items?(id|no|number)")
_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]")
# Longer names are sentences or data, and comparing them costs time.
_LONGEST = 80
# In a wider table, only the usual names are looked for.
_MOST_COLUMNS = 256


def plain(name: str) -> str:
    """A column's name in lower case and without separators, as names are compared."""
    return re.sub(r"[\W_]", "", name).lower()


def proposed(role: str, header: Sequence[str]) -> list[int]:
    """The columns whose names suggest the role, likeliest first."""
    return list(ranked(role, header))


def ranked(role: str, header: Sequence[str]) -> dict[int, tuple[int, ...]]:
    """As `proposed`, each with its rank. Names that are equally likely have the same."""
    places = _places(tuple(header))
    looked_at: Iterable[int] = range(len(header))
    if len(header) > _MOST_COLUMNS:
        looked_at = [places[name] for name in _usual_names(role) if name in places]
    ranks = [(_rank(role, header[at]), at) for at in looked_at if len(header[at]) <= _LONGEST]
    if role == "basket" and places.keys() >= {"name", "lineitemname"}:
        ranks.append(((1,), places["name"]))  # Shopify calls the order its name.
    return {at: rank for rank, at in sorted(ranks) if rank}


@lru_cache(maxsize=2)
def _places(header: tuple[str, ...]) -> dict[str, int]:
    return {plain(name): at for at, name in reversed(list(enumerate(header)))}


def code_slot(name: str) -> tuple[str, str] | None:
    """For a column of clinical codes: their category, and which of a row's several it holds.

    >>> code_slot("ICD9_PRCDR_CD_2"), code_slot("Primary diagnosis"), code_slot("drug_type")
    (('procedure', '2'), ('condition', 'primary'), None)
    """
    if not (found := _CODE.fullmatch(folded(name))):
        return None
    category = next(each for each in ("procedure", "medication", "condition") if found[each])
    return category, (found["which"] or "") + found["before"] + found["after"]


def is_usual(role: str, name: str) -> bool:
    return plain(name) in _usual_names(role)


@lru_cache
def _usual_names(role: str) -> list[str]:
    """A domain's field that is not listed here goes by its own name."""
    return _USUAL.get(role, plain(role)).split()


def folded(text: str) -> str:
    """As `plain`, and without accents.

    >>> folded("N° d'Échéance")
    'ndecheance'
    """
    return unicodedata.normalize("NFC", plain(unicodedata.normalize("NFKD", text[:_LONGEST])))


@lru_cache(maxsize=4096)
def _rank(role: str, name: str) -> tuple[int, ...]:
    """Lower is likelier. Empty if the name does not suggest the role."""
    usual = _usual_names(role)
    if plain(name) in usual:
        return 0, usual.index(plain(name))
    if role == "item" and _LINE_KEY.fullmatch(plain(name)):
        return (2,)
    if role == "item" and (code := _CODE.fullmatch(folded(name))):
        return 1, bool(code["label"]), 0, len(_THINGS[role])
    # "Email (Billing)" and "line_items.sku" say it in a part. XES calls an activity concept:name.
    bare = _BRACKETED.sub("", name).replace("concept:name", "activity")
    parts = [bare, re.split(r"[.:/]", bare)[-1]]
    if role == "subject":  # "Buyer email" stands for the buyer.
        parts.append(re.sub(r"(?i)e-?mail|user ?name", "id", bare))
    elif role in ("basket", "item"):  # So does "amazon-order-id" for the order.
        parts.append("".join(re.split(r"[\W_]+", bare.strip(" .#"))[-2:]))
    for part, form in enumerate(map(folded, parts)):
        if role not in _THINGS:
            if form in usual:
                return 1, usual.index(form)
        elif found := _made_of_words(role, form):
            return 1, found[0], part, found[1]
    return ()


def _made_of_words(role: str, name: str) -> tuple[int, ...]:
    """Whether it is a label rather than an id, and how likely its thing is."""
    for place, thing in enumerate(_THINGS[role].split()):
        before, found, after = name.partition(thing)
        is_bare = not before and after in ("", "s")
        if is_bare and (thing in _VAGUE.split() or (after and role != "item")):
            continue
        if found and (around := _around().fullmatch(f"{before}/{after}")):
            return bool(around["label"] or around["label_after"]), place
    return ()


@lru_cache(maxsize=1)
def _around() -> re.Pattern[str]:
    """What may stand before and after the thing, which is written as a slash."""
    ids, labels = ("|".join(words.split()) for words in (_IDS, _LABELS))
    return re.compile(
        f"(?:line|order|pos|ext|external)?(?:(?:{ids}|(?P<label>{labels})){_LINKS})?/"
        f"s?(?:{ids}|(?P<label_after>{labels}))?"
    )
